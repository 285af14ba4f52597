//! gzip for a copy that is sent once, where compressing it would otherwise cost several times the rest.
//!
//! It is one greedy pass of DEFLATE (RFC 1951) that writes its bits as it goes. That needs the Huffman codes in
//! advance, so they come from a sample of the page's bytes and from what matches in markup are usually like.

use std::array::from_fn;

use crate::dom::scan;

/// Shorter matches save few bits and cost as much time as long ones.
const MIN_MATCH: usize = 8;
const MAX_MATCH: usize = 257;
const WINDOW: usize = 32 << 10;
const HASH_BITS: u32 = 13;
/// So much of the page is compressed between copies out of the buffer, which it cannot overflow.
const STRETCH: usize = 32 << 10;
const MAX_CODE_BITS: u32 = 12;
const END_OF_BLOCK: usize = 256;

pub(super) fn compress(page: &[u8]) -> Vec<u8> {
    let (codes, mut buffer) = (Codes::for_page(page), [0; BUFFER_BYTES]);
    let mut gzip = Vec::with_capacity(page.len() / 3 + 256);
    gzip.extend([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 0xff]);
    let mut bits = Bits { buffer: &mut buffer, filled: 0, pending: 0, count: 0 };
    codes.write_header(&mut bits);
    // Where each hash was last seen, modulo 64 KiB.
    let (mut seen, mut at) = ([0u16; 1 << HASH_BITS], 0);
    while at + size_of::<Ahead>() < page.len() {
        at = compress_stretch(page, at, &mut seen, &codes, &mut bits);
        bits.drain_into(&mut gzip);
    }
    page[at..].iter().for_each(|&byte| bits.write(codes.literals[usize::from(byte)]));
    bits.write(codes.literals[END_OF_BLOCK]);
    bits.write(Code { bits: 0, count: 7 });
    bits.drain_into(&mut gzip);

    let mut crc = flate2::Crc::new();
    crc.update(page);
    gzip.extend([crc.sum(), crc.amount()].into_iter().flat_map(u32::to_le_bytes));
    gzip
}

/// Gives where it stopped.
#[inline(never)]
fn compress_stretch(
    page: &[u8],
    mut at: usize,
    seen: &mut [u16; 1 << HASH_BITS],
    codes: &Codes,
    outer: &mut Bits,
) -> usize {
    // A copy can stay in registers.
    let mut bits = Bits { buffer: outer.buffer, ..*outer };
    let start_of = |bytes: &Ahead| u64::from_le_bytes(bytes.as_chunks().0[0]);
    let page = &page[..page.len().min(at + STRETCH)];
    let ahead = |at: usize| page.get(at..at.wrapping_add(size_of::<Ahead>()))?.first_chunk();
    let literal = |at: usize| codes.literals[usize::from(page[at])];
    // Only every other place is looked up, and a match that is found there may begin one earlier.
    while let Some((skipped, here)) = ahead(at).zip(ahead(at + 1)) {
        let slot = |bytes| (start_of(bytes).wrapping_mul(0x9e37_79b1_85eb_ca87) >> (64 - HASH_BITS)) as usize;
        seen[slot(skipped)] = at as u16;
        // Any distance within the window will do, since the bytes there are compared.
        let gap = at.wrapping_sub(std::mem::replace(&mut seen[slot(here)], (at + 1) as u16).into()) % WINDOW;
        let earlier = at.wrapping_sub(gap);
        let Some(there) = ahead(earlier).filter(|there| start_of(there) == start_of(here)) else {
            bits.write(literal(at).then(literal(at + 1)));
            at += 2;
            continue;
        };
        let mut length = common_start(here, there);
        if length == size_of::<Ahead>() {
            while let Some((here, there)) = ahead(at + 1 + length).zip(ahead(earlier + length)) {
                let more = common_start(here, there);
                length += more;
                if more < size_of::<Ahead>() || length == MAX_MATCH - 1 {
                    break;
                }
            }
        }
        let takes_skipped = page.get(earlier.wrapping_sub(1)) == Some(&skipped[0]);
        let before = std::hint::select_unpredictable(takes_skipped, Code::default(), literal(at));
        let matched = codes.matched[length + usize::from(takes_skipped)];
        bits.write(before.then(matched).then(codes.distance(gap + 1)));
        at += 1 + length;
    }
    (outer.filled, outer.pending, outer.count) = (bits.filled, bits.pending, bits.count);
    at
}

/// The bytes that are compared at once.
type Ahead = [u8; 64];

#[inline(always)]
fn common_start(one: &Ahead, other: &Ahead) -> usize {
    let blocks = one.as_chunks::<16>().0.iter().zip(other.as_chunks::<16>().0);
    let same =
        blocks.map(|(&one, &other)| scan::Block::from(one).simd_eq(scan::Block::from(other)).to_bitmask());
    same.rev().fold(0, |same, block| same << 16 | u64::from(block)).trailing_ones() as usize
}

/// Bits in the order that they are sent, from the lowest.
#[derive(Clone, Copy, Default)]
struct Code {
    bits: u64,
    count: u32,
}

impl Code {
    #[inline(always)]
    fn then(self, next: Self) -> Self {
        Self { bits: self.bits | next.bits << self.count, count: self.count + next.count }
    }

    /// The low `count` bits of `value`.
    #[inline(always)]
    fn extra(value: usize, count: u32) -> Self {
        Self { bits: value as u64 & ((1 << count) - 1), count }
    }
}

const BUFFER_BYTES: usize = (1 << 16) + 8;

struct Bits<'b> {
    buffer: &'b mut [u8; BUFFER_BYTES],
    filled: u16,
    /// Less than a byte.
    pending: u64,
    count: u32,
}

impl Bits<'_> {
    #[inline(always)]
    fn write(&mut self, code: Code) {
        let (bits, count) = (self.pending | code.bits << self.count, self.count + code.count);
        self.buffer[self.filled.into()..][..8].copy_from_slice(&bits.to_le_bytes());
        (self.filled, self.pending, self.count) =
            (self.filled + count as u16 / 8, bits >> (count & !7), count % 8);
    }

    fn drain_into(&mut self, gzip: &mut Vec<u8>) {
        gzip.extend_from_slice(&self.buffer[..std::mem::take(&mut self.filled).into()]);
    }
}

struct Codes {
    /// Bytes, the end of the block, and the symbols for lengths.
    literals: [Code; 286],
    /// By a match's length, with its extra bits.
    matched: [Code; MAX_MATCH + 1],
    distances: [Code; 30],
}

impl Codes {
    fn for_page(page: &[u8]) -> Self {
        let mut counts = [0u32; 286];
        let sample = page.iter().step_by((page.len() / 2048) | 1);
        sample.for_each(|&byte| counts[usize::from(byte)] += 1);
        let literals: u32 = counts.iter().sum();
        // Indentation is mostly matched, so it is commoner in the sample than among literals.
        counts.iter_mut().take(33).for_each(|count| *count = (*count).min(literals / 16));
        for length in MIN_MATCH..=MAX_MATCH {
            counts[length_symbol(length).0] += 3 * literals / (length * length / 2 + 40) as u32;
        }
        let literals = huffman(counts);
        let matched = from_fn(|length| {
            let (symbol, extra) = length_symbol(length.max(3));
            literals[symbol].then(extra)
        });
        Self { literals, matched, distances: huffman(from_fn(|symbol| if symbol < 9 { 8 } else { 100 })) }
    }

    #[inline(always)]
    fn distance(&self, distance: usize) -> Code {
        let extra = ((distance - 1) | 2).ilog2() - 1;
        self.distances[2 * extra as usize + ((distance - 1) >> extra)].then(Code::extra(distance - 1, extra))
    }

    /// One final block. Its code lengths are themselves written in a code of four bits each.
    fn write_header(&self, bits: &mut Bits) {
        let counts = [(0b101, 3), (self.literals.len() - 257, 5), (self.distances.len() - 1, 5), (19 - 4, 4)];
        let length_code = [(0, 3); 3].into_iter().chain([(4, 3); 16]);
        let codes = self.literals.iter().chain(&self.distances);
        let lengths = codes.map(|code| ((code.count.reverse_bits() >> 28) as usize, 4));
        counts
            .into_iter()
            .chain(length_code)
            .chain(lengths)
            .for_each(|(value, count)| bits.write(Code::extra(value, count)));
    }
}

fn length_symbol(length: usize) -> (usize, Code) {
    let extra = ((length - 3) | 4).ilog2() - 2;
    (257 + 4 * extra as usize + ((length - 3) >> extra), Code::extra(length - 3, extra))
}

/// A complete canonical code for every symbol, near the best for these counts.
fn huffman<const N: usize>(counts: [u32; N]) -> [Code; N] {
    const WHOLE: u32 = 1 << MAX_CODE_BITS;
    // Each symbol's share of the code space is a power of two. What rounding down leaves goes to the commonest.
    let total = counts.iter().sum::<u32>().max(1);
    let mut shares = counts.map(|count| 1u32 << (1 + count * (WHOLE - N as u32) / total).ilog2());
    let mut spare = WHOLE - shares.iter().sum::<u32>();
    let mut order: [usize; N] = from_fn(|symbol| symbol);
    order.sort_by_cached_key(|&symbol| std::cmp::Reverse(counts[symbol] * WHOLE / shares[symbol]));
    for &symbol in order.iter().cycle() {
        if spare == 0 {
            break;
        } else if shares[symbol] <= spare && shares[symbol] < WHOLE / 2 {
            spare -= shares[symbol];
            shares[symbol] *= 2;
        }
    }

    // Canonical codes lie side by side in that space, the shortest first.
    let mut starts: [u32; MAX_CODE_BITS as usize] =
        from_fn(|power| shares.iter().filter(|&&share| share > 1 << power).sum());
    shares.map(|share| {
        let start = &mut starts[share.ilog2() as usize];
        *start += share;
        Code {
            bits: ((*start - share).reverse_bits() >> (32 - MAX_CODE_BITS)).into(),
            count: MAX_CODE_BITS - share.ilog2(),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::dom::tests::{Dice, cases};

    #[test]
    fn zlib_inflates_it_to_the_page() {
        for seed in 0..cases() / 5 {
            let mut dice = Dice::new(seed);
            let (length, letters) = (dice.below([80, 3000, 150_000][seed as usize % 3]), 1 + dice.below(256));
            let mut page = Vec::new();
            while page.len() < length {
                // Noise, and copies of any length from inside and outside the window.
                let (count, distance) = (dice.below(600), 1 + dice.below(page.len().max(1)));
                match page.is_empty() || dice.one_in(2) {
                    true => page.extend((0..count).map(|_| (255 - dice.below(letters)) as u8)),
                    false => (0..count).for_each(|_| page.push(page[page.len() - distance])),
                }
            }
            page.truncate(length);
            let mut inflated = Vec::new();
            flate2::read::GzDecoder::new(&*compress(&page)).read_to_end(&mut inflated).unwrap();
            assert!(inflated == page, "seed {seed}");
        }
    }

    #[test]
    fn bytes_that_the_sample_misses_fit_the_buffer() {
        let mut dice = Dice::new(0);
        let page: Vec<_> =
            (0..2048 * 101).map(|at| if at % 101 == 0 { b'a' } else { dice.below(256) as u8 }).collect();
        assert!(compress(&page).len() < page.len() * 3 / 2 + 256);
    }
}
