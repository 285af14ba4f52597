//! A bounded table in which no group of entries can crowd out another.

use std::cmp::Reverse;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::digest::Digest;

/// Holds a few values under each key. When it is full, the largest groups lose their oldest entries.
#[derive(Debug)]
pub struct Table<V> {
    /// A map is held twice while it grows or is rebuilt, so there are many small ones.
    shards: Box<[Shard<V>; SHARDS]>,
    len: usize,
    capacity: usize,
    writes: u64,
    /// How many entries have been pushed out.
    pub evicted: u64,
}

type Shard<V> = HashMap<Digest, SmallVec<[Entry<V>; 1]>>;

#[derive(Debug)]
struct Entry<V> {
    value: V,
    group: u64,
    write: u64,
    /// In Unix seconds, like every `now` here.
    expires: i64,
}

impl<V: PartialEq> Table<V> {
    pub fn new(capacity: usize) -> Self {
        Self { shards: Box::default(), len: 0, capacity, writes: 0, evicted: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, key: Digest, now: i64) -> impl Iterator<Item = &V> + Clone {
        let entries = self.shards[shard_of(key)].get(&key).into_iter().flatten();
        entries.filter(move |entry| entry.expires > now).map(|entry| &entry.value)
    }

    /// Adds or renews an entry.
    pub fn insert(&mut self, key: Digest, value: V, group: u64, now: i64) {
        self.writes += 1;
        let entry = Entry { value, group, write: self.writes, expires: now.saturating_add(LIFETIME_SECONDS) };
        let siblings = self.shards[shard_of(key)].entry(key).or_default();
        if let Some(held) = siblings.iter_mut().find(|held| held.value == entry.value) {
            *held = entry;
            return;
        }
        siblings.push(entry);
        self.len += 1;
        if siblings.len() > MAX_VALUES_PER_KEY {
            let (share, before) =
                (FairShare::of(siblings.iter(), MAX_VALUES_PER_KEY * 3 / 4), siblings.len());
            siblings.retain(|entry| share.keeps(entry));
            self.len -= before - siblings.len();
            self.evicted += (before - siblings.len()) as u64;
        }
        if self.len > self.capacity {
            self.make_room(now);
        }
    }

    /// Frees a quarter at a time, so that the cost per insertion stays constant.
    fn make_room(&mut self, now: i64) {
        let live = self.shards.iter().flat_map(Shard::values).flatten().filter(|entry| entry.expires > now);
        let (share, mut kept) = (FairShare::of(live, self.capacity * 3 / 4), 0);
        let stays = |entry: &Entry<V>| entry.expires > now && share.keeps(entry);
        let mut survivors = Vec::new();
        for shard in self.shards.iter_mut() {
            // Emptied and filled again, since the gaps that removal leaves would double the map.
            for (key, mut siblings) in shard.drain() {
                match &siblings[..] {
                    [only] if stays(only) => {}
                    [_] => continue,
                    _ => siblings.retain(|entry| stays(entry)),
                }
                kept += siblings.len();
                survivors.extend((!siblings.is_empty()).then_some((key, siblings)));
            }
            shard.extend(survivors.drain(..));
        }
        self.evicted += (self.len - kept) as u64;
        self.len = kept;
    }
}

fn shard_of(key: Digest) -> usize {
    key.short() as usize % SHARDS
}

/// The entries to keep: every group's newest, then every group's next, and so on.
struct FairShare {
    /// By group, the write number of the newest entry that goes.
    newest_dropped: HashMap<u64, u64>,
}

impl FairShare {
    fn of<'e, V: 'e>(entries: impl Iterator<Item = &'e Entry<V>>, room: usize) -> Self {
        let mut groups = HashMap::<u64, Vec<Reverse<u64>>>::default();
        entries.for_each(|entry| groups.entry(entry.group).or_default().push(Reverse(entry.write)));
        let mut groups: Vec<_> = groups.into_iter().collect();
        // Smallest first, so that what they leave unused goes to the larger; of equals, the newest last.
        groups.sort_by_cached_key(|(_, writes)| (writes.len(), Reverse(writes.iter().min().copied())));

        let (mut room, mut newest_dropped) = (room, HashMap::default());
        for (after, (group, mut writes)) in groups.into_iter().rev().enumerate().rev() {
            let quota = writes.len().min(room / (after + 1));
            room -= quota;
            if quota < writes.len() {
                newest_dropped.insert(group, writes.select_nth_unstable(quota).1.0);
            }
        }
        Self { newest_dropped }
    }

    fn keeps<V>(&self, entry: &Entry<V>) -> bool {
        self.newest_dropped.get(&entry.group).is_none_or(|&dropped| entry.write > dropped)
    }
}

/// An entry that no page has repeated for this long is forgotten, as the site has probably changed.
const LIFETIME_SECONDS: i64 = 24 * 60 * 60;
const MAX_VALUES_PER_KEY: usize = 64;
const SHARDS: usize = 16;

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: u32) -> Digest {
        Digest::of(&number.to_le_bytes())
    }

    #[test]
    fn a_flood_pushes_out_only_its_own_oldest_entries() {
        let mut table = Table::new(100);
        table.insert(key(0), (), 1, 0);
        (1..1000).for_each(|number| table.insert(key(number), (), 2, 0));
        assert!(table.len() <= 100);
        let held = |number| table.get(key(number), 0).count();
        assert_eq!((held(0), held(1), held(999)), (1, 0, 1));
    }

    #[test]
    fn a_flood_under_one_key_is_bounded_and_fair() {
        let mut table = Table::new(10_000);
        table.insert(key(0), 0, 1, 0);
        (1..1000).for_each(|number| table.insert(key(0), number, 2, 0));
        assert!(table.len() <= MAX_VALUES_PER_KEY);
        assert_eq!(table.get(key(0), 0).count(), table.len());
        assert!(table.get(key(0), 0).any(|&value| value == 0));
    }

    #[test]
    fn an_entry_expires_unless_it_is_renewed() {
        let mut table = Table::new(10);
        table.insert(key(0), (), 0, 0);
        assert_eq!(table.get(key(0), LIFETIME_SECONDS).count(), 0);
        table.insert(key(0), (), 0, 1);
        assert_eq!((table.get(key(0), LIFETIME_SECONDS).count(), table.len()), (1, 1));
    }
}
