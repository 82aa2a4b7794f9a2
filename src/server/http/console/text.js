// Figures and bodies as people read them.

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/** @param {string} time In RFC 3339. */
export const moment = (time) => time.slice(0, 23).replace("T", " ");

/**
 * Shows the characters that would be invisible, or would turn the text around them back to front.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/(?![\n\r\t])[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const digits = code.toString(16).toUpperCase();
    return code < 0x100 ? `‹${digits.padStart(2, "0")}›` : `‹U+${digits.padStart(4, "0")}›`;
  });
}

/**
 * @param {string} base64
 * @param {number} most How many bytes to show.
 */
export function hex(base64, most) {
  return Array.from(atob(base64).slice(0, most), (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
}
