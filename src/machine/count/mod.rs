//! Totals over a whole launch, without running all of it.
//!
//! Blocks along an axis, and iterations of a loop, fall into *classes* in which every test comes out alike and every
//! address moves in even steps. Three members of a class are run, and the rest are counted. [`Signature`] shows that they
//! are a class, [`classes`] finds the classes, and [`Footprint`] keeps the bytes that are touched.

pub mod classes;
mod footprint;
mod signature;

use std::collections::BTreeMap;

pub use footprint::{Footprint, Runs};
pub use signature::{Choice, Signature};

/// What does floating-point arithmetic.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Half,
    Single,
    Double,
    Tensor,
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::Half, Self::Single, Self::Double, Self::Tensor];
}

/// A number of things; none where the data decides it, or it is not known.
#[derive(Clone, Copy, PartialEq)]
pub struct Count(pub Option<u64>);

impl Default for Count {
    fn default() -> Self {
        Self(Some(0))
    }
}

impl Count {
    pub fn add(&mut self, other: Self) {
        self.0 = self.0.zip(other.0).and_then(|(a, b)| a.checked_add(b));
    }

    fn times(self, factor: u64) -> Self {
        Self(self.0.and_then(|count| count.checked_mul(factor)))
    }
}

/// What one access in the source comes to.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Traffic {
    pub bytes: Count,
    /// Sectors; or for shared and constant memory, turns.
    pub actual: Count,
    pub ideal: Count,
    /// The most of those that one request takes.
    pub worst: u32,
}

impl Traffic {
    pub fn add(&mut self, other: &Self) {
        self.bytes.add(other.bytes);
        self.actual.add(other.actual);
        self.ideal.add(other.ideal);
        self.worst = self.worst.max(other.worst);
    }

    fn times(&self, factor: u64) -> Self {
        Self {
            bytes: self.bytes.times(factor),
            actual: self.actual.times(factor),
            ideal: self.ideal.times(factor),
            ..*self
        }
    }
}

/// What some blocks or iterations do.
#[derive(Clone, Default)]
pub struct Tally {
    /// By site.
    pub traffic: BTreeMap<usize, Traffic>,
    /// The same, for global memory.
    pub footprints: BTreeMap<usize, Footprint>,
    /// By [`Unit`].
    pub flops: [Count; Unit::ALL.len()],
    pub signature: Signature,
}

impl Tally {
    /// Adds what comes after it.
    pub fn add(&mut self, later: &Self) {
        later.traffic.iter().for_each(|(&site, traffic)| self.traffic.entry(site).or_default().add(traffic));
        later.footprints.iter().for_each(|(&site, bytes)| self.footprints.entry(site).or_default().add(bytes));
        self.flops.iter_mut().zip(later.flops).for_each(|(all, more)| all.add(more));
        self.signature.add(&later.signature);
    }

    /// Makes it fit to be compared.
    pub fn settled(mut self) -> Self {
        self.footprints.values_mut().for_each(Footprint::settle);
        self
    }

    /// Whether it has all the figures that another has.
    pub fn is_as_sure_as(&self, other: &Self) -> bool {
        let keeps = |own: Count, others: Count| own.0.is_some() || others.0.is_none();
        let of_site = |(site, own): (&usize, &Traffic)| {
            let others = other.traffic.get(site).copied().unwrap_or_default();
            keeps(own.bytes, others.bytes) && keeps(own.actual, others.actual)
        };
        self.flops.iter().zip(other.flops).all(|(&own, others)| keeps(own, others)) && self.traffic.iter().all(of_site)
    }

    /// Whether two neighbours can be in one class.
    fn are_alike([first, second]: [&Self; 2]) -> bool {
        Self::of_class([first, second, second], 2).is_some()
    }

    /// The total of `count` members, given the first two and the last, if they are a class.
    fn of_class(members @ [first, second, last]: [&Self; 3], count: u64) -> Option<Self> {
        let counts_alike = |other: &Self| other.traffic == first.traffic && other.flops == first.flops;
        if !Signature::are_alike(members.map(|member| &member.signature))
            || !counts_alike(second)
            || !counts_alike(last)
        {
            return None;
        }
        let spread = |(&site, bytes): (&usize, &Footprint)| {
            Some((site, bytes.spread([second.footprints.get(&site)?, last.footprints.get(&site)?], count)?))
        };
        Some(Self {
            traffic: first.traffic.iter().map(|(&site, traffic)| (site, traffic.times(count))).collect(),
            footprints: first.footprints.iter().map(spread).collect::<Option<_>>()?,
            flops: first.flops.map(|flops| flops.times(count)),
            signature: Signature::of_class(&first.signature, &last.signature, count),
        })
    }
}
