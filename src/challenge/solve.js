// Finds a number that, after the puzzle, gives a SHA-256 with enough leading zero bits. Browsers offer
// their own SHA-256 only over HTTPS. If this fails or is slow, the page's refresh goes on without it.
(() => {
  "use strict";
  const link = /** @type {HTMLAnchorElement} */ (document.getElementById("continue"));
  const puzzle = link.dataset.puzzle || "";
  const bits = Number(link.dataset.bits);

  /** @type {number[]} */
  const primes = [];
  for (let n = 2; primes.length < 64; n++) {
    if (primes.every((prime) => n % prime)) primes.push(n);
  }
  /** @param {number} root */
  const fraction = (root) => ((root % 1) * 0x100000000) | 0;
  const initial = Int32Array.from(primes.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
  const constants = Int32Array.from(primes, (prime) => fraction(Math.cbrt(prime)));
  const words = new Int32Array(64);

  /** @type {(word: number, by: number) => number} */
  const rotate = (word, by) => (word >>> by) | (word << (32 - by));

  /**
   * The first 32 bits of the hash.
   * @param {string} text ASCII, short enough for one block
   */
  function hashStart(text) {
    words.fill(0, 0, 16);
    for (let i = 0; i <= text.length; i++) {
      words[i >> 2] |= (i < text.length ? text.charCodeAt(i) : 0x80) << (24 - 8 * (i & 3));
    }
    words[15] = 8 * text.length;
    for (let i = 16; i < 64; i++) {
      const x = words[i - 15], y = words[i - 2];
      words[i] = words[i - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3))
        + words[i - 7] + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
    }
    let a = initial[0], b = initial[1], c = initial[2], d = initial[3];
    let e = initial[4], f = initial[5], g = initial[6], h = initial[7];
    for (let i = 0; i < 64; i++) {
      const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + constants[i] + words[i];
      const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      h = g; g = f; f = e; e = (d + first) | 0;
      d = c; c = b; b = a; a = (first + second) | 0;
    }
    return (a + initial[0]) | 0;
  }

  /**
   * Works in slices, so that the page stays responsive.
   * @param {number} nonce
   */
  function search(nonce) {
    for (const end = nonce + 20000; nonce < end; nonce++) {
      if (Math.clz32(hashStart(puzzle + String(nonce))) >= bits) {
        location.replace(`${link.href}&nonce=${String(nonce)}${location.hash}`);
        return;
      }
    }
    setTimeout(search, 0, nonce);
  }
  search(0);
})();
