//! A launcher's many launches of one kernel, as one table on the kernel's page.

use crate::model::{ItemId, Launch};
use crate::site::Site;
use crate::site::fields::{Fields, Value, fields, list};
use crate::syntax::{Expr, joined};

/// Fewer launches stand each by itself.
const SMALLEST_TABLE: usize = 3;
const HEADINGS: [&str; 7] = ["only if", "template", "grid", "block", "shared bytes", "stream", "arguments"];

impl Site<'_> {
    /// The `dispatches` of a kernel, and the addresses of the launchers that are `tabled` in them.
    pub(super) fn dispatches(&self, kernel: ItemId) -> (Value, Value) {
        // The kernels of one macro share a page, which says of each launch whose it is.
        let launches =
            if self.model.decl(kernel).generated.is_some() { Vec::new() } else { self.model.launches_of(kernel) };
        let tables = launches.chunk_by(|a, b| a.launcher == b.launcher).filter(|own| own.len() >= SMALLEST_TABLE);
        let launchers = tables.clone().filter_map(|own| self.addresses.item(own[0].launcher));
        (list(tables.map(|own| self.dispatch(own))), list(launchers))
    }

    /// What differs between the launches makes the columns, and the rest is said once.
    fn dispatch(&self, launches: &[&Launch]) -> Fields {
        let rows: Vec<_> = launches.iter().map(|launch| self.cells(launch)).collect();
        let (same, columns): (Vec<usize>, Vec<usize>) =
            (0..HEADINGS.len()).partition(|&column| rows.iter().all(|row| row[column] == rows[0][column]));
        let said_once = same.into_iter().filter(|&column| !rows[0][column].is_empty());
        let definitions = launches[0].definitions(&self.model.index);
        let is_defined_alike = launches[launches.len() - 1].definitions(&self.model.index) == definitions;
        let row = |(launch, cells): (&&Launch, &[String; HEADINGS.len()])| fields!({ "cells": list(columns.iter().map(|&column| cells[column].as_str())), "place": self.place(launch.span) });
        fields!({
            "launcher": self.function_link(launches[0].launcher),
            "shared": list(said_once.map(|column| fields!({ "heading": HEADINGS[column], "text": rows[0][column].as_str() }))),
            "definitions": if is_defined_alike { definitions } else { Vec::new() },
            "headings": list(columns.iter().map(|&column| HEADINGS[column])),
            "rows": list(launches.iter().zip(&rows).map(row)),
        })
    }

    fn cells(&self, launch: &Launch) -> [String; HEADINGS.len()] {
        let written = |expr: &Expr| expr.written(self.model.sources);
        let part = |part: &Option<Expr>| part.as_ref().map(written).unwrap_or_default();
        [
            crate::preprocess::conjunction(launch.conditions.clone()),
            launch.template_args.clone(),
            part(&launch.grid),
            part(&launch.block),
            part(&launch.shared_bytes),
            part(&launch.stream),
            joined(launch.args.iter().map(written)),
        ]
    }
}
