//! A buffer of shared memory that the kernel carves up, as in `float* keys = &buffer[tile]`. Each piece has its own axes.

use ustr::Ustr;

use super::{ArrayLayout, Axis, Length, Outline};
use crate::machine::term::Term;
use crate::machine::{Access, Trace};
use crate::shape::symbolic::{Lifter, Sum};

/// The fixed place in its array from which an access counts.
#[derive(Clone)]
pub struct Start {
    /// In bytes.
    pub offset: Sum,
    /// The pointer that leads there.
    name: Option<Ustr>,
}

pub struct Piece {
    pub name: Ustr,
    /// In bytes from the buffer's start.
    pub start: Sum,
    pub layout: ArrayLayout,
}

impl Start {
    pub(super) fn of(trace: &Trace, access: &Access, lifter: &mut Lifter) -> Self {
        let site = &trace.sites[access.site];
        let is_name = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let written = site.text.split_once('[').map(|parts| parts.0).filter(is_name);
        let (mut name, mut address) = (written.filter(|_| site.span == site.in_kernel).map(Ustr::from), access.address);
        // As in `*flag`.
        if let Some(pointer) = trace.terms.name(address).filter(|_| name.is_none())
            && let offset = lifter.address(address)
            && !offset.varies()
        {
            return Self { offset, name: Some(pointer) };
        }
        while let Term::Offset(base, ..) = trace.terms.get(address) {
            let offset = lifter.address(base);
            if !offset.varies() {
                return Self { offset, name: name.or(trace.terms.name(base)) };
            }
            (name, address) = (None, base);
        }
        Self { offset: lifter.address(address).fixed_part(), name }
    }
}

impl Piece {
    /// In order; none unless each of several places has a name of its own.
    pub(super) fn all(trace: &Trace, outline: &Outline, array: usize) -> Vec<Self> {
        let forms = outline.forms.iter().filter(|form| trace.sites[form.site].array == array);
        let mut starts: Vec<Start> = Vec::new();
        for start in forms.filter_map(|form| form.start.as_ref()) {
            match starts.iter_mut().find(|known| known.offset == start.offset) {
                Some(known) => known.name = known.name.or(start.name),
                None => starts.push(start.clone()),
            }
        }
        for first in starts.iter_mut().filter(|start| start.offset.literal() == Some(0)) {
            first.name.get_or_insert(trace.arrays[array].name.as_str().into());
        }
        let is_distinct = |start: &Start| starts.iter().filter(|other| other.name == start.name).count() == 1;
        if starts.len() < 2 || !starts.iter().all(is_distinct) {
            return Vec::new();
        }
        starts.sort_by_key(|start| outline.values.of(&start.offset));
        let piece = |start: Start| {
            let layout = ArrayLayout::peeled(trace, outline, (array, Some(&start.offset)), None, &[], &[]);
            Some(Self { name: start.name?, start: start.offset, layout })
        };
        starts.into_iter().map(piece).collect::<Option<_>>().unwrap_or_default()
    }

    /// Outermost first; none where its length is not known.
    pub fn axes(&self, outline: &Outline) -> Vec<Axis> {
        let behind_grid = &Default::default();
        let length =
            Length { touched: None, sure_end: 0, is_complete: false, behind_grid, made: None, is_bound: false };
        let axes = self.layout.axes(outline, &length);
        if axes.iter().any(|axis| axis.formula.is_none()) { Vec::new() } else { axes }
    }
}

impl ArrayLayout {
    /// The layouts of its pieces, or else itself.
    pub fn parts(&self) -> Vec<&Self> {
        if self.pieces.is_empty() { vec![self] } else { self.pieces.iter().map(|piece| &piece.layout).collect() }
    }

    /// Whether its rows are those of each of its pieces.
    pub(super) fn suits_pieces(&self) -> bool {
        let row = |layout: &Self| layout.dimensions[1..].last().map(|axis| axis.extent.clone());
        self.pieces.iter().all(|piece| row(&piece.layout) == row(self))
    }
}
