// The four verbs of media. Only a policy that restricts one gets this part.
// A browser's own controls tell only of what they have done, so it is undone.

import { decide } from "./controls.js";
import { check, may } from "./events.js";

/** @type {WeakMap<Element, {muted: boolean, volume: number}>} */
const volumes = new WeakMap();

check("play pause volumechange", (target, { type }) => {
  const media = /** @type {HTMLMediaElement} */ (target);
  if (!media.matches("video, audio")) return true;
  if (type === "play") {
    if (may(media, "play_media")) return true;
    media.pause();
  } else if (type === "pause") {
    if (media.ended || !decide(media, "play_media").allowed || may(media, "pause_media")) return true;
    media.play().catch(() => {});
  } else {
    const before = volumes.get(media) ?? { muted: media.defaultMuted, volume: 1 };
    const [wasSilent, isSilent] = [before, media].map(({ muted, volume }) => muted || !volume);
    if (wasSilent === isSilent || may(media, isSilent ? "mute_media" : "unmute_media")) {
      volumes.set(media, { muted: media.muted, volume: media.volume });
      return true;
    }
    Object.assign(media, before);
  }
  return false;
});
