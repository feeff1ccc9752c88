// The server writes times in UTC; the reader sees them in their own zone.

const FORMS = {
  full: { dateStyle: "medium", timeStyle: "short" },
  exact: { dateStyle: "medium", timeStyle: "long" },
  clock: { timeStyle: "medium", hourCycle: "h23" },
  day: { dateStyle: "medium" },
};
// Each takes milliseconds to make, and most pages need one at most.
const formats = {};

export function formatTime(moment, form) {
  if (form !== "ago") return (formats[form] ??= new Intl.DateTimeFormat(undefined, FORMS[form])).format(moment);
  const minutes = Math.round((Date.now() - moment) / 60_000);
  if (minutes < 0 || minutes >= 24 * 60) return formatTime(moment, "day");
  const relative = (formats.ago ??= new Intl.RelativeTimeFormat(undefined, { numeric: "auto" }));
  if (minutes === 0) return relative.format(0, "second");
  return minutes < 60 ? relative.format(-minutes, "minute") : relative.format(-Math.round(minutes / 60), "hour");
}

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = formatTime(new Date(time.dateTime), time.dataset.form);
    time.title = time.dateTime;
  }
}
