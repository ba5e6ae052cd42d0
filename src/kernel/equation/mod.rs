//! What a kernel's stores compute, as a few lines of mathematics: `y[row] = Σ val[j]*x[col[j]]`.

mod expression;
mod gist;
mod reader;
mod writer;

pub use gist::Gist;

use std::collections::BTreeMap;

use super::Traced;
use crate::machine::Op;
use crate::machine::term::{self, Term, TermId};
use crate::source::Sources;
use expression::Node;
use reader::Reader;
use writer::Writer;

/// Stores and what their names stand for, together.
const MOST_LINES: usize = 4;
const LONGEST_GUARD: usize = 52;

#[derive(Default)]
pub struct Equations {
    /// Those of the stores, and then what the names in them stand for.
    pub lines: Vec<String>,
    /// What the first store computes, if that has a name.
    pub gist: Option<Gist>,
    /// The first store takes one number from each array that it takes any from.
    pub is_pointwise: bool,
}

impl Traced {
    /// For some steps of one block that store, each with one of its threads. There are none unless the first has one.
    pub fn equations(&self, stores: &[(u32, usize)], sources: &Sources) -> Equations {
        let trace = &self.example.trace;
        let Some(first) = stores.first() else { return Equations::default() };
        let mut reader = Reader::new(trace, trace.steps[first.0 as usize].block);
        let mut read = |&(index, thread): &(u32, usize)| {
            let (step, access) = (&trace.steps[index as usize], trace.access(index)?);
            let mut value = reader.expression(access.value?, thread);
            let first = first_member(self, access.value?).filter(|_| reader.expressions.is_unknown(value));
            if let Some(member) = first {
                value = reader.expression(member, thread);
            }
            let site = &trace.sites[access.site];
            let is_member = first.is_some() || site.size < trace.arrays[site.array].element_size;
            let member = access.offset(thread).filter(|_| is_member);
            let mut tests = trace.terms.tests_on(step.path, term::EVERYWHERE);
            let has_other_way = stores.iter().any(|other| trace.are_two_ways(index, other.0));
            let last = tests.last().copied().filter(|_| has_other_way);
            tests.retain(|test| trace.has_data(test.0));
            let guard = match (&tests[..], last) {
                (&[.., (test, holds)], _) | (&[], Some((test, holds))) => {
                    Some((reader.expression(test, thread), holds))
                }
                _ => None,
            };
            let guard = (has_other_way || !trace.terms.mask(step.sure).has(thread)).then_some(guard);
            Some((access.site, value, guard, member))
        };
        let read: Vec<_> = stores.iter().filter_map(&mut read).collect();
        let gist = read.first().and_then(|first| reader.expressions.gist(first.1));
        let is_pointwise = read.first().is_some_and(|first| {
            let mut taken = BTreeMap::new();
            reader.expressions.within(first.1).into_iter().all(|part| match reader.expressions.get(part) {
                Node::Load(site, at, None) => *taken.entry(trace.sites[site].array).or_insert(at) == at,
                node => !matches!(node, Node::Unknown(_) | Node::Load(..) | Node::Many(..) | Node::Running(..)),
            })
        });

        let (mut writer, mut lines) = (Writer::new(self, sources, &reader), Vec::new());
        let reads_nothing = trace.sites.iter().all(|site| site.op != Op::Read);
        let is_reused = |id| read.iter().any(|other| other.1 != id && reader.expressions.within(other.1).contains(&id));
        let names: Vec<_> =
            read.iter().map(|own| is_reused(own.1).then(|| writer.name_stored(own.1)).flatten()).collect();
        for (&(site, value, guard, member), name) in read.iter().zip(names) {
            let name = name.map(|name| format!("{name} = ")).unwrap_or_default();
            let condition = guard.map(|guard| {
                let (test, holds) = guard?;
                let text = writer.line(test, |_, text| format!(", {} {text}", if holds { "if" } else { "unless" }));
                text.filter(|text| text.chars().count() < LONGEST_GUARD && !text.contains('…'))
            });
            let (own, is_said) = (&trace.sites[site], condition != Some(None));
            let condition = condition.flatten().unwrap_or_default();
            let place = |writer: &Writer| {
                writer.place(site) + &member.and_then(|byte| writer.member(site, byte)).unwrap_or_default()
            };
            let line = writer.line(value, |writer, text| match own.text.split_once('(') {
                _ if own.op == Op::Write => format!("{} = {name}{text}{condition}", place(writer)),
                Some((function, _)) => format!("{function}({}, {text}){condition}", place(writer)),
                None => format!("{} ← {text}{condition}", place(writer)),
            });
            // Where the data decides whether a store happens, and its place has no words, other stores may be the rule.
            let line = line.filter(|_| guard.is_none() || own.op == Op::Atomic || !writer.place(site).contains('…'));
            // A constant is what a thread at an edge stores, unless nothing is read at all.
            let says_something =
                reader.expressions.has_load(value) || reads_nothing || own.op == Op::Atomic || guard.is_some();
            match line.filter(|_| {
                says_something
                    && (is_said || own.op == Op::Atomic || guard.is_some() && reader.expressions.size(value) > 2)
            }) {
                Some(line) => {
                    lines.push(line);
                    writer.overwritten.extend((guard.is_none() && own.op == Op::Write).then_some(own.array));
                }
                None if lines.is_empty() => break,
                None => {}
            }
        }
        writer.add_definitions(&mut lines, MOST_LINES);
        Equations { lines, gist, is_pointwise }
    }
}

/// Of a vector that is stored whole.
fn first_member(traced: &Traced, mut value: TermId) -> Option<TermId> {
    let mut found = None;
    while let Term::Join(first, second) = traced.example.trace.terms.get(value)
        && first != second
    {
        (value, found) = (first, Some(first));
    }
    found
}
