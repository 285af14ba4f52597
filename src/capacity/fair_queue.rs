//! Who goes to the origin next.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

/// Lower ranks go first. Within a rank, senders take turns, however many requests each has waiting.
#[derive(Debug)]
pub struct FairQueue<S, T> {
    waiting: BTreeMap<QueuePosition, (S, T)>,
    /// For each sender that has any waiting: how many, and the round of the last.
    senders: HashMap<S, (usize, u64)>,
    /// For each rank, the round that is being served.
    rounds: HashMap<u8, u64>,
    arrivals: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePosition {
    rank: u8,
    round: u64,
    arrival: u64,
}

impl<S: Hash + Eq + Clone, T> FairQueue<S, T> {
    pub fn new() -> Self {
        Self { waiting: BTreeMap::new(), senders: HashMap::new(), rounds: HashMap::new(), arrivals: 0 }
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn push(&mut self, rank: u8, sender: S, item: T) -> QueuePosition {
        let current = self.rounds.get(&rank).copied().unwrap_or(0);
        let (count, round) = self.senders.entry(sender.clone()).or_default();
        (*count, *round) = (*count + 1, current.max(*round) + 1);
        self.arrivals += 1;
        let position = QueuePosition { rank, round: *round, arrival: self.arrivals };
        self.waiting.insert(position, (sender, item));
        position
    }

    pub fn pop(&mut self) -> Option<T> {
        let position = *self.waiting.first_key_value()?.0;
        self.rounds.insert(position.rank, position.round);
        self.remove(position)
    }

    /// Takes out whoever would be served last.
    pub fn pop_last(&mut self) -> Option<T> {
        self.remove(*self.waiting.last_key_value()?.0)
    }

    pub fn remove(&mut self, position: QueuePosition) -> Option<T> {
        let (sender, item) = self.waiting.remove(&position)?;
        match self.senders.get_mut(&sender) {
            Some((count, _)) if *count > 1 => *count -= 1,
            _ => drop(self.senders.remove(&sender)),
        }
        Some(item)
    }
}
