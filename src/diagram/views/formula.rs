//! The lines of mathematics under a drawing.

use super::{Note, Subject};
use crate::diagram::font;
use crate::diagram::scene::Paint;
use crate::kernel::{Equations, Op, Space, Status};

/// How many written arrays get an equation.
const MOST_RESULTS: usize = 3;
/// In characters. Two equations that are no longer together share a line.
const LONGEST_LINE: usize = 96;
const MOST_LINES: usize = 2;

impl Subject<'_> {
    pub(super) fn equations(&self) -> &Equations {
        self.equations.get_or_init(|| {
            // What is not understood may change the value, and one turn of a search says nothing of its end.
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

    /// What is computed, where the trace shows it; or else the subscripts that lead from the first input to the result.
    pub(super) fn formulas(&self) -> Vec<Note> {
        let mut lines: Vec<String> = Vec::new();
        for text in &self.equations().lines {
            match lines.last_mut().filter(|last| last.chars().count() + text.chars().count() + 4 <= LONGEST_LINE) {
                Some(last) => *last += &format!(";   {text}"),
                None => lines.push(text.clone()),
            }
        }
        lines.truncate(MOST_LINES);
        if lines.is_empty() {
            lines.extend(self.subscripts().filter(|text| text.chars().count() <= LONGEST_LINE));
        }
        lines.into_iter().map(|text| (text, font::FORMULA, Paint::Ink)).collect()
    }

    fn subscripts(&self) -> Option<String> {
        // Of several accesses, any two that were picked might have nothing to do with each other.
        let subscripted = |array: usize| {
            let located = |&site: &usize| self.drawn.facts.sites[site].is_located;
            let mut texts = self.sites(array).map(|site| self.drawn.subscripted(site).filter(|_| located(&site)));
            texts.next()?.filter(|first| texts.all(|other| other.as_ref() == Some(first)))
        };
        let main = self.main?;
        let source = self.groups().into_iter().find(|group| group[0] != main && self.story().feeds(group[0], main))?;
        Some(format!("{}  →  {}", subscripted(source[0])?, subscripted(main)?))
    }
}
