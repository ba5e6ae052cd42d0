//! Which of several overloads a call means.

use std::cmp::Ordering;

use super::{Declared, Fit, Rank, Ty, is_more_specialised};
use crate::model::Index;

/// An overload that no argument is known not to fit.
pub struct Candidate<'a, R> {
    pub declared: Declared<'a>,
    /// For the object and each argument: the type that it is passed as, and how.
    pub passed: Vec<(Ty<R>, Fit<R>)>,
    /// It is not known whether its constraints hold, or whether its signature can be formed.
    pub is_doubtful: bool,
}

impl<R: Clone + Eq> Candidate<'_, R> {
    pub fn is_viable(&self) -> bool {
        !self.passed.iter().any(|(_, fit)| matches!(fit, Fit::No))
    }

    /// The rank of its worst conversion, where all are known.
    pub fn worst(&self) -> Option<Rank> {
        self.passed.iter().try_fold(Rank::Exact, |worst, (_, fit)| Some(worst.max(fit.rank()?)))
    }

    /// Whether `other` cannot be what is called, in a program that compiles.
    fn rules_out(&self, other: &Self, index: &Index) -> bool {
        let (mut is_better, mut may_be_worse) = (false, false);
        for ((own_type, own), (other_type, others)) in self.passed.iter().zip(&other.passed) {
            match own.compare(others) {
                Some(Ordering::Less) => is_better = true,
                Some(Ordering::Equal) => {}
                Some(Ordering::Greater) => return false,
                // Whatever the argument is, it fits both alike.
                None if own_type == other_type && *own_type != Ty::Unknown => {}
                None if own.rank().is_none() => return false,
                // What is a number without a user's conversion is no class, and needs one to become one.
                None if own.rank() < Some(Rank::User)
                    && matches!((own_type.plain(), other_type.plain()), (Ty::Scalar(_), Ty::Record(_))) =>
                {
                    is_better = true
                }
                None => may_be_worse |= own.rank() != Some(Rank::Exact),
            }
        }
        if self.is_doubtful || may_be_worse && !is_better {
            return false;
        }
        let count = self.passed.len() - 1;
        let prefers =
            |first: &Self, second: &Self| is_more_specialised(index, &first.declared, &second.declared, count);
        // If the other were viable too, the two would tie.
        let is_surer = other.is_doubtful || other.worst().is_none() && self.worst().is_some();
        is_better || prefers(self, other) || is_surer && !prefers(other, self)
    }
}

/// The positions of the viable candidates that may be the best. More than one means that the call is ambiguous, or
/// that too little is known of it.
pub fn contenders<R: Clone + Eq>(index: &Index, candidates: &[Candidate<R>]) -> Vec<usize> {
    let mut left: Vec<usize> = Vec::new();
    for (at, candidate) in candidates.iter().enumerate().filter(|(_, candidate)| candidate.is_viable()) {
        if !left.iter().any(|&other| candidates[other].rules_out(candidate, index)) {
            left.retain(|&other| !candidate.rules_out(&candidates[other], index));
            left.push(at);
        }
    }
    left
}
