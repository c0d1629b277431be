//! Git's delta format: two sizes, then instructions that copy from a base or insert new bytes.

use std::hash::BuildHasher;

/// Bytes that must match before a copy is worth looking for.
const BLOCK: usize = 16;
const MAX_INSERT: usize = 0x7f;
const MAX_COPY: usize = 0xff_ffff;

/// The size of the object that `delta` builds.
pub fn result_size(mut delta: &[u8]) -> Option<usize> {
    take_size(&mut delta)?;
    take_size(&mut delta)
}

/// Builds an object from `base`, unless `delta` is malformed or meant for another base.
pub fn apply(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    take_size(&mut delta).filter(|size| *size == base.len())?;
    let size = take_size(&mut delta)?;
    let mut result = Vec::new();
    result.try_reserve_exact(size).ok()?;
    while let Some(&op) = delta.split_off_first() {
        let piece = if op & 0x80 == 0 {
            delta.split_off(..usize::from(op)).filter(|_| op != 0)?
        } else {
            let offset = take_sparse(&mut delta, op & 0x0f)?;
            let len = take_sparse(&mut delta, op >> 4 & 0x07)?;
            base.get(offset..)?.get(..if len == 0 { 0x1_0000 } else { len })?
        };
        if piece.len() > size - result.len() {
            return None;
        }
        result.extend_from_slice(piece);
    }
    (result.len() == size).then_some(result)
}

/// A delta that builds `target` from `base`, if one is clearly smaller than `target`.
pub fn encode(base: &[u8], target: &[u8]) -> Option<Vec<u8>> {
    u32::try_from(base.len()).ok()?;
    let mut delta = Vec::with_capacity(96);
    put_size(&mut delta, base.len());
    put_size(&mut delta, target.len());

    let prefix = shared_prefix(base, target);
    let suffix = shared_suffix(&base[prefix..], &target[prefix..]);
    put_copy(&mut delta, 0, prefix);
    encode_middle(
        &mut delta,
        &base[prefix..base.len() - suffix],
        prefix,
        &target[prefix..target.len() - suffix],
    );
    put_copy(&mut delta, base.len() - suffix, suffix);
    (delta.len() < target.len() / 4 * 3).then_some(delta)
}

/// Encodes `target` with copies from `base`, which starts at `base_offset` in the whole base.
fn encode_middle(delta: &mut Vec<u8>, base: &[u8], base_offset: usize, mut target: &[u8]) {
    if base.len().min(target.len()) >= 2 * BLOCK {
        let blocks = Blocks::of(base);
        let mut at = 0;
        while let Some(window) = target[at..].first_chunk() {
            let Some(found) = blocks.find(window) else {
                at += 1;
                continue;
            };
            let before = shared_suffix(&base[..found], &target[..at]);
            let after = shared_prefix(&base[found..], &target[at..]);
            put_insert(delta, &target[..at - before]);
            put_copy(delta, base_offset + found - before, before + after);
            (target, at) = (&target[at + after..], 0);
        }
    }
    put_insert(delta, target);
}

/// Where each aligned block of a base stands. Of blocks that share a slot, the first is kept.
struct Blocks<'a> {
    base: &'a [u8],
    slots: Vec<u32>,
}

impl<'a> Blocks<'a> {
    fn of(base: &'a [u8]) -> Self {
        let (chunks, _) = base.as_chunks::<BLOCK>();
        let mut blocks = Self { base, slots: vec![0; (2 * chunks.len()).next_power_of_two()] };
        for (number, block) in chunks.iter().enumerate().rev() {
            let slot = blocks.slot(block);
            blocks.slots[slot] = (number * BLOCK) as u32;
        }
        blocks
    }

    fn slot(&self, block: &[u8; BLOCK]) -> usize {
        foldhash::fast::FixedState::default().hash_one(u128::from_le_bytes(*block)) as usize
            & (self.slots.len() - 1)
    }

    fn find(&self, block: &[u8; BLOCK]) -> Option<usize> {
        let offset = self.slots[self.slot(block)] as usize;
        (self.base[offset..].first_chunk() == Some(block)).then_some(offset)
    }
}

pub(crate) fn shared_prefix(left: &[u8], right: &[u8]) -> usize {
    let chunks = left.as_chunks::<32>().0.iter().zip(right.as_chunks::<32>().0);
    let whole = 32 * chunks.take_while(|(left, right)| left == right).count();
    whole + left[whole..].iter().zip(&right[whole..]).take_while(|(left, right)| left == right).count()
}

pub(crate) fn shared_suffix(left: &[u8], right: &[u8]) -> usize {
    let chunks = left.as_rchunks::<32>().1.iter().rev().zip(right.as_rchunks::<32>().1.iter().rev());
    let whole = 32 * chunks.take_while(|(left, right)| left == right).count();
    let bytes = left[..left.len() - whole].iter().rev().zip(right[..right.len() - whole].iter().rev());
    whole + bytes.take_while(|(left, right)| left == right).count()
}

fn take_size(delta: &mut &[u8]) -> Option<usize> {
    let mut size = 0_u64;
    for shift in (0..63).step_by(7) {
        let byte = *delta.split_off_first()?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return size.try_into().ok();
        }
    }
    None
}

fn put_size(delta: &mut Vec<u8>, mut size: usize) {
    while size >= 0x80 {
        delta.push(size as u8 | 0x80);
        size >>= 7;
    }
    delta.push(size as u8);
}

/// Reads a little-endian number, of which only the bytes flagged in `present` are written.
fn take_sparse(delta: &mut &[u8], present: u8) -> Option<usize> {
    let mut places = (0..4).filter(|place| present >> place & 1 == 1);
    places.try_fold(0, |number, place| Some(number | usize::from(*delta.split_off_first()?) << (8 * place)))
}

fn put_copy(delta: &mut Vec<u8>, offset: usize, len: usize) {
    for start in (0..len).step_by(MAX_COPY) {
        let op = delta.len();
        delta.push(0x80);
        let fields = (offset + start) as u64 | ((len - start).min(MAX_COPY) as u64) << 32;
        for (place, byte) in fields.to_le_bytes().into_iter().enumerate().filter(|(_, byte)| *byte != 0) {
            delta[op] |= 1 << place;
            delta.push(byte);
        }
    }
}

fn put_insert(delta: &mut Vec<u8>, bytes: &[u8]) {
    for piece in bytes.chunks(MAX_INSERT) {
        delta.push(piece.len() as u8);
        delta.extend_from_slice(piece);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delta_rebuilds_its_target_and_costs_little_more_than_the_edits() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let base: Vec<u8> = (0..random.usize(2000..70_000)).map(|_| random.u8(..)).collect();
            let mut target = base.clone();
            let edits = random.usize(..6);
            for _ in 0..edits {
                let at = random.usize(..target.len() - 50);
                let new: Vec<u8> = (0..random.usize(..50)).map(|_| random.u8(..)).collect();
                target.splice(at..at + random.usize(..50), new);
            }
            let delta = encode(&base, &target).unwrap();
            assert_eq!(apply(&base, &delta).unwrap(), target);
            assert!(delta.len() <= 20 + 120 * edits, "{} bytes for {edits} edits", delta.len());
        }
    }

    #[test]
    fn a_damaged_delta_never_builds_more_than_it_declares() {
        let mut random = fastrand::Rng::with_seed(4);
        let base: Vec<u8> = (0..500).map(|_| random.u8(..)).collect();
        let sound = encode(&base, &[&base[200..], b"new", &base[..150]].concat()).unwrap();
        for cut in 0..sound.len() {
            assert_eq!(apply(&base, &sound[..cut]), None);
        }
        for _ in 0..5000 {
            let mut delta = sound.clone();
            delta[random.usize(..sound.len())] = random.u8(..);
            assert!(apply(&base, &delta).is_none_or(|result| Some(result.len()) == result_size(&delta)));
        }
    }
}
