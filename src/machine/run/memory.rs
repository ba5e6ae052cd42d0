//! Loads and stores. An address names an array or a variable in its high bits, and a byte in its low bits.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Blocks, Extent, Machine, NAMELESS, Value, arith, extent};
use crate::machine::ir::{OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::mask::Mask;
use crate::machine::term::{self, Flags, Term, TermId, Terms};
use crate::machine::trace::{Access, Array, Op, Site, Space, StepKind};
use crate::model::Update;
use crate::syntax::Scalar;

const OBJECT_SHIFT: u32 = 41;
/// After a store of more bytes than this, nothing is known of its array.
const LONGEST_FOLLOWED_STORE: u32 = 1024;
const FIRST_LOCAL: i64 = 1 << 20;
const MOST_ASSUMED_CELLS: usize = 32;

pub fn address_of_array(array: usize) -> i64 {
    (array as i64 + 1) << OBJECT_SHIFT
}

pub(super) fn address_of_local(slot: usize, offset: u32) -> i64 {
    ((FIRST_LOCAL + slot as i64) << OBJECT_SHIFT) + i64::from(offset)
}

/// The number of the object that an address is in or near: offsets may be negative.
#[inline(always)]
pub(super) fn object_of(address: i64) -> i64 {
    address.wrapping_add(1 << (OBJECT_SHIFT - 1)) >> OBJECT_SHIFT
}

/// What is known of one array's contents: the bits of cells of one size.
#[derive(Default)]
struct Known {
    cell: u32,
    bits: FxHashMap<i64, i64>,
    /// What the values stored in it depend on.
    flags: Flags,
    is_written: bool,
}

#[derive(Default)]
pub(super) struct Memory {
    arrays: Vec<Known>,
    /// Threads met at different barriers, so the order of this run need not be the order of their stores.
    pub distrusted: bool,
    /// Some have even waited for others that are run later.
    pub is_out_of_turn: bool,
}

impl Memory {
    /// A block knows nothing of what the others did.
    pub fn reset(&mut self, arrays: &[Array]) {
        self.arrays.resize_with(arrays.len(), Known::default);
        for (known, array) in self.arrays.iter_mut().zip(arrays) {
            known.bits.clear();
            if let Some((cell, contents)) = array.contents.as_ref().filter(|_| !known.is_written) {
                known.cell = *cell;
                known.bits.extend(contents.iter().copied());
            }
        }
    }

    pub fn add_array(&mut self) {
        self.arrays.push(Known::default());
    }

    pub fn forget_all(&mut self) {
        self.arrays.iter_mut().for_each(|known| known.bits.clear());
    }
}

/// Where some threads' addresses lead.
enum Place {
    Local(usize, Option<u32>),
    Array(usize),
}

/// A place, the threads that may access it, and those of them for which that is certain.
type Part = (Place, Mask, Mask);

impl Machine<'_, '_> {
    #[inline]
    pub(super) fn read_local(&mut self, slot: usize, part: Extent) -> Value {
        match self.state.get(slot).and_then(Option::as_ref) {
            Some(variable) if part.offset.saturating_add(part.size) <= variable.extent.size => {
                variable.value.read(variable.extent, part, &mut self.terms)
            }
            _ => {
                self.impure = true;
                Self::UNDEFINED
            }
        }
    }

    /// Writes for the active threads, or for `only` these.
    pub(super) fn write_local(&mut self, slot: usize, part: Extent, mut value: Value, only: Option<Mask>) {
        let fits = |variable: &&mut Rc<super::Variable>| part.offset.saturating_add(part.size) <= variable.extent.size;
        let Some(variable) = self.state.get_mut(slot).and_then(Option::as_mut).filter(fits) else {
            self.impure = true;
            return;
        };
        if only.is_some() || self.active_count < variable.threads {
            let (threads, name, width) = (only.unwrap_or(self.active), variable.name, self.width);
            let paths = only.is_none().then_some([self.path, variable.path]);
            let old = variable.value.read(variable.extent, part, &mut self.terms);
            let mask = self.terms.keep_mask(threads);
            let mut blend = |terms: &mut Terms, new: (&Lanes, TermId), old: (&Lanes, TermId)| {
                // What was never assigned may as well hold the new value.
                if old.1 == 0 {
                    return (new.0.clone(), new.1);
                }
                let pick = |thread| if threads.has(thread) { new.0.get(thread) } else { old.0.get(thread) };
                let lanes = if new.0 == old.0 { new.0.clone() } else { (0..width).map(pick).collect() };
                let partly = terms.add(Term::Partly { name, new: new.1, old: old.1, mask }, term::THREAD);
                if let Some(paths) = paths {
                    terms.note_assignment(paths);
                }
                (lanes, partly)
            };
            value = value.combine(&old, part, &mut self.terms, &mut blend);
            self.budget.steps -= width as i64 / 32;
        }
        let variable = Rc::make_mut(variable);
        if let Value::Record(cells) = &variable.value {
            self.budget.steps -= cells.len() as i64 / 256;
        }
        if variable.extent == part {
            variable.value = value
        } else {
            variable.value.write(variable.extent, part, value)
        }
    }

    /// Forgets the whole of each variable that an address may lead into.
    pub(super) fn clobber(&mut self, address: TermId, cause: TermId) {
        for base in self.terms.bases(address) {
            if let Term::Base(base) = base
                && let Some(Place::Local(slot, _)) = self.place(base)
            {
                self.forget_local(slot, cause);
            }
        }
    }

    fn forget_local(&mut self, slot: usize, cause: TermId) {
        let Some(variable) = self.state[slot].clone() else { return };
        let old = variable.value.term(&mut self.terms);
        let unknown =
            Value::Plain(Lanes::Same(UNKNOWN), self.terms.add(Term::Either(variable.name, old, cause), term::DATA));
        self.write_local(slot, variable.extent, unknown, None);
    }

    fn place(&self, address: i64) -> Option<Place> {
        let object = object_of(address);
        match usize::try_from(object - FIRST_LOCAL) {
            Ok(slot) => (slot < self.state.len())
                .then(|| Place::Local(slot, u32::try_from(address - (object << OBJECT_SHIFT)).ok())),
            Err(_) => usize::try_from(object - 1).ok().filter(|&array| array < self.arrays.len()).map(Place::Array),
        }
    }

    /// Where all the active threads' addresses lead to one byte of one variable: its slot, and that byte.
    pub(super) fn one_local(&mut self, address: &Lanes, origin: OriginId) -> Option<(usize, u32)> {
        if let Some(reached) = self.feedback.reached.get_mut(origin as usize) {
            *reached = true;
        }
        let (Lanes::Same(address), 1..) = (address, self.active_count) else { return None };
        let Place::Local(slot, Some(offset)) = self.place(*address)? else { return None };
        self.budget.steps -= 1;
        Some((slot, offset))
    }

    /// The array that all threads' addresses lead into, if there is one.
    fn one_array(&mut self, address: &Lanes) -> Option<usize> {
        let (low, high) = address.range().filter(|_| self.active_count > 0)?;
        let Place::Array(array) = self.place(low).filter(|_| object_of(low) == object_of(high))? else { return None };
        self.budget.steps -= 1 + self.width as i64 / 32;
        Some(array)
    }

    /// Reads a variable through an address, which a formula may need to speak of.
    fn load_local(&mut self, slot: usize, part: Extent, address: TermId) -> Value {
        match (self.read_local(slot, part), self.terms.flags(address) & !term::FIXED_SIZE) {
            (Value::Plain(lanes, term), flags @ 1..) if term != 0 => {
                if self.counter.is_some() && lanes.range().is_some() {
                    self.tally().signature.note(part.offset);
                }
                let name = self.state[slot].as_ref().map_or(*NAMELESS, |variable| variable.name);
                Value::Plain(lanes, self.terms.add(Term::Element(name, term, address), flags))
            }
            (value, _) => value,
        }
    }

    /// Sorts the active threads by where their addresses lead.
    fn parts(&mut self, (lanes, term): &(Lanes, TermId), origin: OriginId) -> Vec<Part> {
        let (mut rest, mut parts) = (self.active, Vec::with_capacity(1));
        while let Some(first) = rest.iter().next().map(|thread| lanes.get(thread)) {
            let place = self.place(first);
            let threads = match (lanes, &place) {
                (Lanes::Same(_), _) => rest,
                (_, Some(Place::Local(..))) => lanes.threads_with(first, rest),
                _ if lanes.range().is_some_and(|(low, high)| object_of(low) == object_of(high)) => rest,
                (Lanes::Each(all), _) => all.mask(|address| object_of(address) == object_of(first)) & rest,
            };
            self.budget.steps -= 1 + self.width as i64 / 32;
            rest = rest - threads;
            match place {
                Some(place) => parts.push((place, threads, threads)),
                None if first == UNKNOWN => parts.extend(self.candidates(*term, threads, origin)),
                None if (threads & self.sure).is_empty() => {}
                None => {
                    self.feedback.follows_null |= object_of(first) == 0;
                    self.fault("this address is in no array", origin);
                }
            }
        }
        parts
    }

    /// The places that an unknown address may lead to.
    fn candidates(&mut self, address: TermId, threads: Mask, origin: OriginId) -> Vec<Part> {
        self.blame(address, origin);
        let mut objects = Vec::new();
        for base in self.terms.bases(address) {
            match base {
                Term::Base(address) => objects.push(object_of(address)),
                Term::Step(step, _) => objects.extend(self.pointed_to(step).map(|array| array as i64 + 1)),
                _ => {}
            }
        }
        objects.sort_unstable();
        objects.dedup();
        if objects.is_empty() && self.terms.flags(address) & term::GAP == 0 {
            self.feedback.follows_null = true;
            self.fault("it is not known which array this pointer leads into", origin);
        }
        let sure = if objects.len() == 1 { threads } else { Mask::NONE };
        let unlocated = |place| if let Place::Local(slot, _) = place { Place::Local(slot, None) } else { place };
        objects
            .into_iter()
            .filter_map(|object| Some((unlocated(self.place(object << OBJECT_SHIFT)?), threads, sure)))
            .collect()
    }

    /// All dynamic shared arrays are one memory under several names.
    fn known(&mut self, array: usize) -> &mut Known {
        let first = if self.arrays[array].dynamic { self.arrays.iter().position(|array| array.dynamic) } else { None };
        &mut self.memory.arrays[first.unwrap_or(array)]
    }

    pub(super) fn forget_array(&mut self, array: usize) {
        self.known(array).bits.clear();
    }

    fn access(
        &mut self,
        (array, threads, sure): (usize, Mask, Mask),
        op: Op,
        address: &(Lanes, TermId),
        shape: &Shape,
        value: Option<TermId>,
        origin: OriginId,
    ) -> u32 {
        self.impure = true;
        let (own, in_kernel) = (self.visible(origin), self.in_kernel(origin));
        let site = *self.site_ids.entry((own, in_kernel, array, op)).or_insert_with(|| {
            let (own, in_kernel) = (&self.code.origins[own as usize], &self.code.origins[in_kernel as usize]);
            let text = own.expr.map(|expr| expr.written(self.sources)).unwrap_or_default();
            self.sites.push(Site {
                array,
                op,
                span: own.span,
                in_kernel: in_kernel.span,
                text,
                size: shape.size,
                align: shape.align,
                collective: self.collective,
                replaces: false,
                asynchronous: false,
                by_warp_group: false,
            });
            self.sites.len() - 1
        });
        let sure = sure & self.sure;
        if self.counter.is_some() {
            self.count_access(site, [threads, sure], &address.0, shape.size, origin);
        }
        self.feedback.address_flags |= self.terms.flags(address.1);
        self.depends_on_data |= !sure.is(&threads)
            || !self.phase_known
            || threads.iter().next().is_some_and(|thread| address.0.get(thread) == UNKNOWN);
        self.touch_count += if threads.is(&self.active) { self.active_count } else { threads.count() };
        if let (Some(bytes), Some(last), false) =
            (self.arrays[array].declared_bytes(), sure.last(), self.feedback.overruns)
        {
            self.feedback.overruns =
                address.0.get(last) != UNKNOWN && (address.0.get(last) - address_of_array(array)) as u64 >= bytes;
        }
        let must_fit = matches!(self.budget.blocks, Blocks::Confirming { must_fit: true, .. });
        if self.touch_count > self.budget.touches || must_fit && self.feedback.overruns {
            self.halt("trace size", origin);
        }
        let (addresses, base, phases) = (address.0.clone(), address_of_array(array), self.phases.clone());
        self.record(
            threads,
            sure,
            StepKind::Access(Access {
                site,
                size: shape.size,
                addresses,
                base,
                phases,
                phase_known: self.phase_known,
                address: address.1,
                value,
            }),
        )
    }

    pub(super) fn load(&mut self, address: &(Lanes, TermId), shape: &Shape, origin: OriginId) -> Value {
        if let Some((slot, offset)) = self.one_local(&address.0, origin) {
            return self.load_local(slot, extent(offset, shape), address.1);
        }
        if let Some(value) = self.load_on_host(address, shape) {
            return value;
        }
        if let Some(array) = self.one_array(&address.0) {
            return self.load_array((array, self.active, self.active), address, shape, origin);
        }
        let (mut result, width) = (None::<Value>, self.width);
        for (place, threads, sure) in self.parts(address, origin) {
            let value = match place {
                Place::Local(slot, Some(offset)) => self.load_local(slot, extent(offset, shape), address.1),
                Place::Local(slot, None) => {
                    let all = self.state[slot].clone().map_or(0, |variable| variable.value.term(&mut self.terms));
                    let term = self.terms.join(all, address.1);
                    self.unknown(term, term::DATA)
                }
                Place::Array(array) => self.load_array((array, threads, sure), address, shape, origin),
            };
            let mut blend = |terms: &mut Terms, new: (&Lanes, TermId), old: (&Lanes, TermId)| {
                let pick = |thread| if threads.has(thread) { new.0.get(thread) } else { old.0.get(thread) };
                let (lanes, mask) = (
                    if new.0 == old.0 { new.0.clone() } else { (0..width).map(pick).collect() },
                    terms.keep_mask(threads),
                );
                (
                    lanes,
                    if sure.is_empty() {
                        terms.join(new.1, old.1)
                    } else {
                        terms.add(Term::Partly { name: *NAMELESS, new: new.1, old: old.1, mask }, term::THREAD)
                    },
                )
            };
            result = Some(match result {
                Some(old) => value.combine(&old, extent(0, shape), &mut self.terms, &mut blend),
                None => value,
            });
        }
        result.unwrap_or_else(|| self.unknown(address.1, 0))
    }

    fn load_array(
        &mut self,
        part: (usize, Mask, Mask),
        address: &(Lanes, TermId),
        shape: &Shape,
        origin: OriginId,
    ) -> Value {
        if self.numbers.is_some() {
            return self.load_numbers((part.0, part.1), &address.0, shape);
        }
        let step = self.access(part, Op::Read, address, shape, None, origin);
        let (array, threads, _) = part;
        let (base, flags) = (address_of_array(array), self.terms.flags(address.1));
        let trusted = !self.memory.distrusted;
        let known = self.known(array);
        let (is_written, flags) = (known.is_written, flags | known.flags);
        let fetch = |offset: u32, scalar: Scalar| {
            let bits = |address: i64| {
                known
                    .bits
                    .get(&(address - base + i64::from(offset)))
                    .map_or(UNKNOWN, |&bits| arith::from_bits(bits, scalar))
            };
            if trusted && known.cell == scalar.size() && !known.bits.is_empty() {
                arith::map(&address.0, bits)
            } else {
                Lanes::Same(UNKNOWN)
            }
        };
        let mut leaves = SmallVec::<[_; 8]>::new();
        let mut add = |offset: u32, scalar: Scalar| leaves.push((offset, scalar, fetch(offset, scalar)));
        shape.scalar.into_iter().for_each(|scalar| add(0, scalar));
        shape.leaves.iter().for_each(|all| all.iter().for_each(|&(offset, scalar)| add(offset, scalar)));
        let is_unknown = |lanes: &Lanes| lanes.range().is_none() && !lanes.threads_with(UNKNOWN, threads).is_empty();
        let data = if leaves.is_empty() || leaves.iter().any(|leaf| is_unknown(&leaf.2)) { term::DATA } else { 0 };
        let term = self
            .terms
            .add(Term::Step(step, address.1), flags | data | term::THREAD & if data == 0 { flags } else { !0 });
        let is_fixed = flags & (term::THREAD | term::BLOCK | term::DATA) == 0
            && !is_written
            && array < self.code.arrays.len()
            && self.arrays[array].space != Space::Shared;
        let (mut value, whole) = (Value::Plain(Lanes::Same(UNKNOWN), term), extent(0, shape));
        for &(offset, scalar, ref lanes) in &leaves {
            if self.counter.is_some() && !scalar.is_float() {
                self.note_whole(lanes);
            }
            let leaf = match (&address.0, lanes) {
                (Lanes::Same(at), Lanes::Same(UNKNOWN))
                    if *at != UNKNOWN
                        && scalar == Scalar::U64
                        && self.pointer_at(array, at - base + i64::from(offset)).is_some() =>
                {
                    (!is_written).then(|| self.loaded_pointer(array, at - base + i64::from(offset))).flatten()
                }
                (Lanes::Same(at), Lanes::Same(UNKNOWN)) if is_fixed && !scalar.is_float() && *at != UNKNOWN => {
                    self.assumed_cell(array, at - base + i64::from(offset), scalar)
                }
                (_, Lanes::Same(UNKNOWN)) => None,
                _ => Some(Value::Plain(lanes.clone(), term)),
            };
            leaf.into_iter().for_each(|leaf| {
                value.write(whole, Extent { offset, size: scalar.size(), scalar: Some(scalar) }, leaf)
            });
        }
        value
    }

    /// The value that the example gives to an integer that all threads read from one place.
    fn assumed_cell(&mut self, array: usize, offset: i64, scalar: Scalar) -> Option<Value> {
        let noted = &mut self.feedback.parameters_in_memory;
        if noted.len() <= MOST_ASSUMED_CELLS && !noted.contains(&(array, offset, scalar)) {
            noted.push((array, offset, scalar));
        }
        let position = self.assumed_cells.iter().position(|cell| (cell.array, cell.offset) == (array, offset))?;
        self.depends_on_data = true;
        self.feedback.cells_read.insert(position);
        Some(self.named(self.assumed_cells[position].name, self.assumed_cells[position].value, term::PARAMETER))
    }

    pub(super) fn store(&mut self, address: &(Lanes, TermId), value: &Value, shape: &Shape, origin: OriginId) {
        if let Some((slot, offset)) = self.one_local(&address.0, origin) {
            return self.write_local(slot, extent(offset, shape), value.clone(), None);
        }
        if self.store_on_host(address, value, shape) {
            return;
        }
        if let Some(array) = self.one_array(&address.0) {
            return self.store_array((array, self.active, self.active), address, value, shape, origin);
        }
        for (place, threads, sure) in self.parts(address, origin) {
            match place {
                Place::Local(slot, Some(offset)) => self.write_local(
                    slot,
                    extent(offset, shape),
                    value.clone(),
                    (threads != self.active).then_some(threads),
                ),
                Place::Local(slot, None) => {
                    let stored = value.term(&mut self.terms);
                    let cause = self.terms.join(stored, address.1);
                    self.forget_local(slot, cause);
                }
                Place::Array(array) => self.store_array((array, threads, sure), address, value, shape, origin),
            }
        }
    }

    fn store_array(
        &mut self,
        part @ (array, threads, sure): (usize, Mask, Mask),
        address: &(Lanes, TermId),
        value: &Value,
        shape: &Shape,
        origin: OriginId,
    ) {
        if self.numbers.is_some() {
            return self.store_numbers((array, threads), &address.0, value, shape);
        }
        let stored = value.term(&mut self.terms);
        self.access(part, Op::Write, address, shape, Some(stored), origin);
        self.remember((array, threads, sure & self.sure), &address.0, value, shape, self.terms.flags(stored));
    }

    pub(super) fn atomic(
        &mut self,
        address: (Lanes, TermId),
        (operands, operand): &(Lanes, TermId),
        (shape, update): (&Shape, Update),
        origin: OriginId,
    ) -> Value {
        let mut result = address.1;
        self.one_local(&address.0, origin);
        for (place, threads, sure) in self.parts(&address, origin) {
            match place {
                Place::Local(slot, _) => self.forget_local(slot, *operand),
                Place::Array(array) if self.numbers.is_some() => {
                    self.update_numbers((array, threads), &address.0, operands, (shape, update))
                }
                Place::Array(array) => {
                    let step = self.access((array, threads, sure), Op::Atomic, &address, shape, Some(*operand), origin);
                    if let StepKind::Access(access) = &self.steps[step as usize].kind {
                        self.sites[access.site].replaces = update == Update::Exchange;
                    }
                    self.remember((array, threads, Mask::NONE), &address.0, &Self::UNDEFINED, shape, 0);
                    result = self.terms.add(Term::Step(step, address.1), term::DATA | term::THREAD);
                }
            }
        }
        self.unknown(result, term::DATA)
    }

    /// Keeps what threads surely store, and forgets whatever else they may have overwritten.
    fn remember(
        &mut self,
        (array, threads, sure): (usize, Mask, Mask),
        addresses: &Lanes,
        value: &Value,
        shape: &Shape,
        flags: Flags,
    ) {
        let is_shared = self.arrays[array].space == Space::Shared;
        let (base, known) = (address_of_array(array), self.known(array));
        known.is_written = true;
        known.flags |= flags & !term::DATA | term::THREAD;
        if threads.iter().next().is_some_and(|thread| addresses.get(thread) == UNKNOWN)
            || shape.size > LONGEST_FOLLOWED_STORE
        {
            return known.bits.clear();
        }
        if !known.bits.is_empty() {
            let cell = i64::from(known.cell);
            for offset in threads.iter().map(|thread| addresses.get(thread) - base) {
                for at in
                    (offset - offset.rem_euclid(cell)..offset + i64::from(shape.size)).step_by(known.cell as usize)
                {
                    known.bits.remove(&at);
                }
            }
        }
        // Threads that race for a cell leave any one of their values in it.
        if !sure.is(&threads) || matches!(value, Value::Plain(Lanes::Same(UNKNOWN), _)) {
            return;
        }
        for cell in value.cells(extent(0, shape)) {
            let Some(scalar) = cell.scalar.filter(|scalar| {
                (is_shared || !scalar.is_float())
                    && cell.lanes != Lanes::Same(UNKNOWN)
                    && (known.bits.is_empty() || known.cell == cell.size)
            }) else {
                continue;
            };
            known.cell = cell.size;
            for thread in threads.iter() {
                let (at, bits) = (
                    addresses.get(thread) - base + i64::from(cell.offset),
                    arith::to_bits(cell.lanes.get(thread), scalar),
                );
                if at % i64::from(cell.size) == 0 {
                    known
                        .bits
                        .entry(at)
                        .and_modify(|other| *other = if *other == bits { bits } else { UNKNOWN })
                        .or_insert(bits);
                }
            }
        }
    }
}
