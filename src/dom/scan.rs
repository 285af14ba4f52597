//! Searches of sixteen bytes at a time. Markup is made of short runs, for which a call to `memchr` costs more
//! than the search.

use wide::u8x16;

/// Sixteen bytes of a text, or a mask of those that pass a test.
pub type Block = u8x16;

/// The first offset from `from` on whose byte passes `test`.
#[inline(always)]
pub fn find(text: &[u8], mut from: usize, test: impl Fn(Block) -> Block) -> Option<usize> {
    while from < text.len() {
        let passed = test(block(text, from)).to_bitmask();
        if passed != 0 {
            return Some(from + passed.trailing_zeros() as usize).filter(|&at| at < text.len());
        }
        from += 16;
    }
    None
}

/// The next `byte` from `from` on.
#[inline(always)]
pub fn find_byte(text: &[u8], from: usize, byte: u8) -> Option<usize> {
    find_marked(text, from, byte, from, marks(text, from, byte))
}

/// A bit for each `byte` among the 64 from `at` on, which is one branch for most runs. None near the end.
#[inline(always)]
pub fn marks(text: &[u8], at: usize, byte: u8) -> u64 {
    let Some(near) = text.get(at..at + 64) else { return 0 };
    let blocks = near.as_chunks::<16>().0.iter().map(|&bytes| is(bytes.into(), byte).to_bitmask());
    blocks.rev().fold(0, |found, block| found << 16 | u64::from(block))
}

/// The next `byte` from `from` on, given its [`marks`] from an earlier offset.
#[inline(always)]
pub fn find_marked(text: &[u8], from: usize, byte: u8, earlier: usize, marks: u64) -> Option<usize> {
    match marks.unbounded_shr((from - earlier) as u32) {
        0 => Some(from + memchr::memchr(byte, text.get(from..)?)?),
        found => Some(from + found.trailing_zeros() as usize),
    }
}

/// The bytes from `at` on, with zeros past the end of the text.
#[inline(always)]
pub fn block(text: &[u8], at: usize) -> Block {
    #[cold]
    fn pad<'b>(rest: &[u8], padded: &'b mut Option<[u8; 16]>) -> &'b [u8; 16] {
        padded.insert(std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)))
    }
    // Choosing between references, not blocks, keeps the block out of memory.
    let mut padded = None;
    match text.get(at..at + 16).and_then(<[u8]>::first_chunk) {
        Some(bytes) => *bytes,
        None => *pad(text.get(at..).unwrap_or_default(), &mut padded),
    }
    .into()
}

#[inline(always)]
pub fn is(block: Block, byte: u8) -> Block {
    block.simd_eq(Block::splat(byte))
}

/// HTML's five kinds of white space.
#[inline(always)]
pub fn is_space(block: Block) -> Block {
    is(block, b' ') | is(block, b'\n') | is(block, b'\t') | is(block | Block::splat(1), b'\r')
}
