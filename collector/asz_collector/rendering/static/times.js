// The server writes times in UTC; the reader sees them in their own zone, or in the one that the filters name.

const FORMS = {
  full: { dateStyle: "medium", timeStyle: "short" },
  exact: { dateStyle: "medium", timeStyle: "long" },
  zoned: { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" },
  clock: { timeStyle: "medium", hourCycle: "h23" },
  day: { dateStyle: "medium" },
};
// Each takes milliseconds to make, and most pages need one at most.
const formats = {};
const timeZone = document.documentElement.dataset.zone || undefined;

export function formatTime(moment, form) {
  if (form !== "ago") {
    formats[form] ??= new Intl.DateTimeFormat(undefined, { ...FORMS[form], timeZone });
    return formats[form].format(moment);
  }
  const minutes = Math.round((Date.now() - moment) / 60_000);
  if (minutes < 0 || minutes >= 24 * 60) return formatTime(moment, "day");
  formats.ago ??= new Intl.RelativeTimeFormat(undefined, { numeric: "auto" });
  const relative = formats.ago;
  if (minutes === 0) return relative.format(0, "second");
  return minutes < 60 ? relative.format(-minutes, "minute") : relative.format(-Math.round(minutes / 60), "hour");
}

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = formatTime(new Date(time.dateTime), time.dataset.form);
    time.title = time.dateTime;
  }
}
