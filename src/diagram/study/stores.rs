//! The stores whose equations say what a kernel computes.

use super::Subject;
use crate::kernel::Equations;
use crate::machine::{Op, Space, Status};

/// How many written arrays get an equation.
const MOST_RESULTS: usize = 3;

impl Subject<'_> {
    pub fn equations(&self) -> &Equations {
        self.equations.get_or_init(|| {
            // What is not understood may change the value, and one iteration of a search says nothing of its end.
            let trace = &self.drawn.example.trace;
            let mut sites = trace.sites.iter().zip(&self.drawn.facts.sites);
            let searches = sites.any(|(site, facts)| {
                !facts.is_located && facts.chosen_by.is_none() && trace.arrays[site.array].space == Space::Global
            });
            if trace.status > Status::DataDependent || searches {
                return Equations::default();
            }
            let mut results = self.arrays();
            results.retain(|&array| !self.is_shared(array) && Some(array) != self.main);
            let first = self.main.and_then(|main| self.last_store(main));
            let others = results.into_iter().filter_map(|array| self.last_store(array));
            let stores = first.into_iter().chain(first.and_then(|first| self.other_way(first.0))).chain(others);
            self.drawn.equations(&stores.take(MOST_RESULTS).collect::<Vec<_>>(), self.model.sources)
        })
    }

    /// Of those that store the most data; with its thread, which is the followed one if that stores there at all.
    fn last_store(&self, array: usize) -> Option<(u32, usize)> {
        let (trace, own) = (&self.drawn.example.trace, self.follow.thread as usize);
        let stores = self.block_accesses().filter(|(_, _, access)| {
            trace.sites[access.site].array == array && trace.sites[access.site].op != Op::Read
        });
        let (index, step, _) = stores.max_by_key(|(index, step, access)| {
            let bytes = trace.threads(step).count() * access.size as usize;
            (access.value.is_some_and(|value| trace.has_data(value)), trace.threads(step).has(own), bytes, *index)
        })?;
        Some((index, if trace.threads(step).has(own) { own } else { trace.threads(step).iter().next()? }))
    }

    /// The store in the other branch of a store's test.
    fn other_way(&self, store: u32) -> Option<(u32, usize)> {
        let trace = &self.drawn.example.trace;
        let mut stores = self.block_accesses().filter(|entry| entry.2.value.is_some());
        let (index, step, _) = stores.find(|entry| trace.are_two_ways(store, entry.0))?;
        Some((index, trace.threads(step).iter().next()?))
    }
}
