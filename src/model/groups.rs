//! Doxygen's groups, and the stretches of files that its commands mark out.

use std::collections::BTreeMap;

use crate::comment::{About, Doc, Mark};
use crate::source::Span;

/// What `@defgroup`, `@addtogroup` and `@page` say under one name.
#[derive(Default)]
pub struct Group {
    pub title: String,
    /// Its `groups` are those that it is part of.
    pub doc: Option<Doc>,
    /// What stands between its `@{` and `@}`.
    stretches: Vec<Span>,
}

#[derive(Default)]
pub struct Groups {
    pub by_name: BTreeMap<String, Group>,
    /// What stands between `@cond` and `@endcond`.
    hidden: Vec<Span>,
}

impl Groups {
    /// Takes in the structural comments of one file.
    pub(super) fn add_file(&mut self, comments: &[(Span, Doc)]) {
        // Where each open stretch began, and for which group.
        let (mut open, mut hiding): (Vec<(Span, Option<&String>)>, Vec<Span>) = Default::default();
        let mut latest = None;
        let file_end = comments.first().map(|comment| Span { start: u32::MAX, end: u32::MAX, ..comment.0 });
        for (span, doc) in comments {
            if let About::Group { name, title } = &doc.about {
                let mut doc = doc.clone();
                doc.groups.extend(open.iter().rev().find_map(|open| open.1).cloned());
                self.define(name, title, doc);
                latest = Some(name);
            } else if doc.about != About::Neighbour {
                latest = None;
            }
            for mark in &doc.marks {
                match mark {
                    Mark::Open => open.push((*span, latest.take())),
                    Mark::Close => self.close(open.pop(), *span),
                    Mark::Hide => hiding.push(*span),
                    Mark::Show => self.hidden.extend(hiding.pop().map(|start| Span { end: span.start, ..start })),
                }
            }
        }
        if let Some(end) = file_end {
            open.into_iter().for_each(|open| self.close(Some(open), end));
            self.hidden.extend(hiding.into_iter().map(|start| Span { end: end.end, ..start }));
        }
    }

    fn define(&mut self, name: &str, title: &str, doc: Doc) {
        self.mention(&doc.groups);
        let group = self.by_name.entry(name.to_owned()).or_default();
        if group.title.is_empty() || group.title == name {
            group.title = if title.is_empty() { name } else { title }.to_owned();
        }
        match &mut group.doc {
            Some(first) => first.merge(doc),
            None => group.doc = Some(doc),
        }
    }

    /// Makes sure that there are groups of these names.
    pub(super) fn mention(&mut self, names: &[String]) {
        for name in names {
            self.by_name.entry(name.clone()).or_insert_with(|| Group { title: name.clone(), ..Group::default() });
        }
    }

    fn close(&mut self, opened: Option<(Span, Option<&String>)>, closer: Span) {
        if let Some((start, Some(name))) = opened {
            self.by_name.entry(name.clone()).or_default().stretches.push(Span { end: closer.start, ..start });
        }
    }

    pub(super) fn hides(&self, item: Span) -> bool {
        self.hidden.iter().any(|stretch| stretch.contains(item))
    }

    /// The groups of the item at `span`: those that its comment names, or else the innermost around it.
    pub fn of<'g>(&'g self, span: Span, doc: Option<&'g Doc>) -> Vec<&'g str> {
        if let Some(doc) = doc.filter(|doc| !doc.groups.is_empty()) {
            return doc.groups.iter().map(String::as_str).filter(|name| self.by_name.contains_key(*name)).collect();
        }
        let stretches = self.by_name.iter().flat_map(|(name, group)| group.stretches.iter().map(move |at| (at, name)));
        stretches
            .filter(|(stretch, _)| stretch.contains(span))
            .max()
            .map(|found| found.1.as_str())
            .into_iter()
            .collect()
    }
}
