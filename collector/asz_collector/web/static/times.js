// The server writes times in UTC; the reader sees them in their own zone.

const FORMATS = {
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
  exact: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" }),
  day: new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }),
};
const RELATIVE = new Intl.RelativeTimeFormat(undefined, { numeric: "auto" });

export function formatTime(moment, form) {
  if (form !== "ago") return FORMATS[form].format(moment);
  const minutes = Math.round((Date.now() - moment) / 60_000);
  if (minutes < 0 || minutes >= 24 * 60) return FORMATS.day.format(moment);
  if (minutes === 0) return RELATIVE.format(0, "second");
  return minutes < 60 ? RELATIVE.format(-minutes, "minute") : RELATIVE.format(-Math.round(minutes / 60), "hour");
}

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = formatTime(new Date(time.dateTime), time.dataset.form);
    time.title = time.dateTime;
  }
}
