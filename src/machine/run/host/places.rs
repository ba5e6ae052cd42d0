//! Loads, stores and addresses on the host: which variable or symbol each leads to.

use super::super::memory::{address_of_local, object_of};
use super::super::{Extent, Machine, Value, address_of_array};
use super::elements::Subscript;
use super::symbols::{Home, WORLD};
use super::{Host, POINTER, Places, Source, Sources, SymbolId, number};
use crate::machine::action::Part;
use crate::machine::ir::{OriginId, Shape};
use crate::machine::lanes::{Lanes, UNKNOWN};
use crate::machine::term::{Term, TermId};
use crate::syntax::name;
use ustr::Ustr;

impl Machine<'_, '_> {
    /// A load from outside the variables.
    pub(in crate::machine::run) fn load_on_host(&mut self, address: &(Lanes, TermId), shape: &Shape) -> Option<Value> {
        let places = self.places_at(address, shape.size)?;
        if let [place] = places[..]
            && let Some(stored) = self.stored_in(place)
        {
            return Some(stored);
        }
        let sources = self.held_at(&places);
        Some(self.value_from(sources))
    }

    /// Whether this is a store outside the variables, or to an unknown place in them, which is then done.
    pub(in crate::machine::run) fn store_on_host(
        &mut self,
        address: &(Lanes, TermId),
        value: &Value,
        shape: &Shape,
    ) -> bool {
        let Some(places) = self.places_at(address, shape.size) else {
            let is_anywhere = |host: &Host| address.0.get(0) == UNKNOWN && !host.among_alike.contains(&address.1);
            if !self.host.as_deref().is_some_and(is_anywhere) {
                return false;
            }
            // Any number there may change, but each pointer is taken to lead where it did.
            self.forget(&Value::Plain(address.0.clone(), address.1), None, None, 0);
            return true;
        };
        let sources = self.sources_of(value);
        if self.seeks_launches() {
            self.keep_stored(&places, value);
        } else {
            self.note_exchange(&places, &sources, shape.size);
        }
        let host = self.host();
        if let ([place], [Source::Symbol(made)]) = (&places[..], &sources[..]) {
            host.symbols.stored_in(*made, *place);
        }
        if host.launches.is_none() {
            places.into_iter().for_each(|place| host.stores.add(place, value.clone(), &host.journal));
        }
        true
    }

    fn places_at(&mut self, address: &(Lanes, TermId), size: u32) -> Option<Places> {
        self.host.as_ref()?;
        if self.variable_at(address.0.get(0)).is_some() {
            return None;
        }
        let mut places = Places::new();
        for &source in &self.sources_in(address.1) {
            places.push(match source {
                Source::Place(symbol) => symbol,
                Source::Symbol(pointer) => self.host().symbols.part(pointer, name!("[0]"), size),
                Source::Variable(_) => return None,
            });
        }
        Some(places)
    }

    /// The slot and the offset of a known address in a variable.
    pub(super) fn variable_at(&self, address: i64) -> Option<(usize, u32)> {
        let slot = usize::try_from(object_of(address) - object_of(address_of_local(0, 0))).ok()?;
        self.state.get(slot)?.as_ref()?;
        Some((slot, u32::try_from(address - address_of_local(slot, 0)).ok()?))
    }

    pub(super) fn sources_of(&mut self, value: &Value) -> Sources {
        let term = value.term(&mut self.terms);
        self.sources_in(term)
    }

    #[inline]
    fn sources_in(&mut self, term: TermId) -> Sources {
        match self.terms.only_base(term) {
            Some(Term::Base(address)) if let Some(only) = self.source_at(address) => Sources::from_slice(&[only]),
            None if self.terms.has_base(term) => self.several_sources(term),
            _ => Sources::new(),
        }
    }

    #[inline(never)]
    fn several_sources(&mut self, term: TermId) -> Sources {
        let (terms, known) = (&self.terms, &mut self.host.get_or_insert_default().bases);
        let addresses = || {
            let mut all = Vec::new();
            for base in terms.bases(term) {
                if let Term::Base(address) = base
                    && !all.contains(&address)
                {
                    all.push(address);
                }
            }
            all.into()
        };
        let addresses = known.entry(term).or_insert_with(addresses).clone();
        let mut sources = Sources::with_capacity(addresses.len());
        for &address in addresses.iter() {
            let Some(source) = self.source_at(address) else { continue };
            // The addresses differ, and each symbol and each of their places has only one.
            let is_only = (address_of_array(self.code.arrays.len())..address_of_local(0, 0)).contains(&address);
            sources.extend((is_only || !sources.contains(&source)).then_some(source));
        }
        sources
    }

    fn source_at(&mut self, address: i64) -> Option<Source> {
        let index = (object_of(address) - object_of(address_of_array(0))) as usize;
        Some(match (self.variable_at(address), self.code.arrays.get(index)) {
            (Some((slot, _)), _) => Source::Variable(slot),
            // It led into a variable of a call that has ended.
            _ if address >= address_of_local(0, 0) => return None,
            (None, Some(array)) => Source::Place(self.host().symbols.part(WORLD, array.name.as_str().into(), 0)),
            _ if address == address_of_array(index) => Source::Symbol(index - self.code.arrays.len()),
            _ => Source::Place(index - self.code.arrays.len()),
        })
    }

    /// An unknown value that may have come from any of these.
    pub(super) fn value_from(&mut self, sources: impl AsRef<[Source]>) -> Value {
        let (first, sources) = (self.code.arrays.len(), sources.as_ref());
        let given = if let &[Source::Symbol(only)] = sources { self.given_value(only) } else { None };
        let flags = if self.seeks_launches() { crate::machine::term::INPUT } else { 0 };
        let address = |source: &Source| match *source {
            Source::Symbol(symbol) => address_of_array(first + symbol),
            Source::Place(symbol) => address_of_array(first + symbol) + 1,
            Source::Variable(slot) => address_of_local(slot, 0),
        };
        let (terms, host) = (&mut self.terms, self.host.get_or_insert_default());
        let term = match *sources {
            [only @ (Source::Symbol(symbol) | Source::Place(symbol))] => {
                if host.singles.len() <= symbol {
                    host.singles.resize(2 * (symbol + 1), [0; 2]);
                }
                let known = &mut host.singles[symbol][usize::from(only == Source::Place(symbol))];
                if *known == 0 {
                    *known = terms.add(Term::Base(address(&only)), flags);
                }
                *known
            }
            _ => *host.joined.entry(sources.iter().map(address).collect()).or_insert_with_key(|addresses| {
                let add = |all: Option<TermId>, &address: &i64| {
                    let term = terms.add(Term::Base(address), flags);
                    Some(all.map_or(term, |all| terms.join(all, term)))
                };
                addresses.iter().fold(None, add).unwrap_or(0)
            }),
        };
        Value::Plain(Lanes::Same(given.unwrap_or(UNKNOWN)), term)
    }

    /// The symbols of a value, or of the place that it is the address of.
    pub(super) fn symbols_in(&mut self, value: &Value) -> Vec<SymbolId> {
        let symbol = |source| if let Source::Symbol(id) | Source::Place(id) = source { Some(id) } else { None };
        self.sources_of(value).into_iter().filter_map(symbol).collect()
    }

    pub(super) fn make_symbol(&mut self, name: Ustr, size: u32, is_provisional: bool, origin: OriginId) -> SymbolId {
        let host = self.host.get_or_insert_default();
        host.symbols.make((&self.calls, origin), name, host.journal.home(), size, is_provisional)
    }

    /// A new symbol for what the variable in a slot holds.
    pub(super) fn make_held(&mut self, slot: usize, name: Ustr, size: u32, origin: OriginId) -> SymbolId {
        let home = self.home_of(slot);
        self.host.get_or_insert_default().symbols.make((&self.calls, origin), name, home, size, false)
    }

    /// What a callee keeps in its caller's variable is not its own, although it has named it.
    fn home_of(&mut self, slot: usize) -> Home {
        let home = self.host().journal.home();
        Home { function: home.function.filter(|_| slot >= self.frame), ..home }
    }

    pub(super) fn symbol_of_variable(&mut self, slot: usize) -> Option<SymbolId> {
        let name = self.state[slot].as_ref().map(|variable| variable.name).filter(|name| !name.is_empty())?;
        let home = if slot < self.frame { Default::default() } else { self.host().journal.home() };
        Some(self.host().symbols.make((&[], slot as u32), name, home, 0, false))
    }

    pub(super) fn part(&mut self, address: Value, part: &Part, subscript: Subscript, origin: OriginId) -> Value {
        if let Some((slot, offset)) = number(&address).and_then(|address| self.variable_at(address)) {
            let extent = Extent { offset, size: part.size, scalar: None };
            self.single_out(slot, extent, part, subscript);
            self.name_variable(slot, extent, part, subscript, origin);
            return address;
        }
        let sources = self.sources_of(&address);
        match sources[..] {
            [] => self.written_place(part, subscript),
            // A reference that the run was started with.
            [Source::Symbol(only)] if part.suffix.is_empty() => self.value_from([Source::Place(only)]),
            _ if !part.suffix.is_empty() && sources.iter().all(|source| matches!(source, Source::Variable(_))) => {
                self.somewhere_in(&sources, address, part, subscript, origin)
            }
            _ if part.suffix.is_empty() || sources.iter().any(|source| matches!(source, Source::Variable(_))) => {
                address
            }
            _ => self.place_in(&sources, part, subscript),
        }
    }

    /// A part at an unknown place in some variables. An element of a list of pointers, or one of several whole variables,
    /// may hold what any of them does. In a record that would blend unlike fields, so the part is called as it is written.
    fn somewhere_in(
        &mut self,
        variables: &[Source],
        address: Value,
        part: &Part,
        subscript: Subscript,
        origin: OriginId,
    ) -> Value {
        let is_alike = |source: &Source| {
            let Source::Variable(slot) = *source else { return false };
            self.state[slot].as_ref().is_some_and(|variable| {
                let is_element = part.text.strip_prefix(variable.name.as_str()) == Some(&part.suffix);
                is_element && part.suffix.starts_with('[') || variable.extent.size == part.size
            })
        };
        if part.size <= POINTER && variables.iter().all(is_alike) {
            let term = address.term(&mut self.terms);
            self.host().among_alike.insert(term);
            return address;
        }
        self.forget(&address, None, None, origin);
        self.written_place(part, subscript)
    }

    fn written_place(&mut self, part: &Part, subscript: Subscript) -> Value {
        let host = self.host.get_or_insert_default();
        let place = host.symbols.make_written(&self.calls, part, host.journal.home(), subscript.key);
        self.value_from([Source::Place(place)])
    }

    pub(super) fn place_in(&mut self, wholes: &[Source], part: &Part, subscript: Subscript) -> Value {
        let (host, mut places) = (self.host(), Sources::new());
        let (suffix, key) = match subscript.number {
            Some(number) => (format!("[{number}]").as_str().into(), 0),
            None => (part.suffix, subscript.key),
        };
        for whole in wholes {
            let (Source::Symbol(id) | Source::Place(id)) = *whole else { continue };
            let (is_address, size) = (*whole == Source::Place(id), host.symbols.get(id).size);
            let element = host.symbols.element(id).filter(|_| is_address && size <= part.size);
            // `*&x` is `x`.
            if is_address && suffix == "[0]" && (size == part.size || element.is_some()) {
                places.push(*whole);
                continue;
            }
            let (id, suffix, key) = match (element, suffix.strip_prefix('[')) {
                // `(&x[a])[b]` is `x[a + b]`.
                (Some((array, "0")), Some(_)) => (array, suffix, key),
                (Some((array, first)), Some(rest)) => {
                    (array, format!("[{first} + {rest}").as_str().into(), key ^ host.symbols.get(id).key)
                }
                _ if is_address && (size > part.size || element.is_some()) && suffix.starts_with("->") => {
                    (id, with_dot(suffix), key)
                }
                _ => (id, suffix, key),
            };
            let place = host.symbols.keyed_part(id, suffix, part.size, key);
            if wholes.len() == 1 && host.journal.home().depth == 0 && !suffix.starts_with('[') {
                host.symbols.written_as(place, part.text);
            }
            places.push(Source::Place(place));
        }
        self.value_from(places)
    }

    /// Gives a symbol to an unknown value in a variable: its own, or that of its part of an unknown record.
    fn name_variable(&mut self, slot: usize, extent: Extent, part: &Part, subscript: Subscript, origin: OriginId) {
        let value = self.read_local(slot, extent);
        let (only, term) = match &value {
            Value::Plain(lanes, term) => (lanes.get(0), *term),
            Value::Record(cells) if let [only] = &cells[..] => (only.lanes.get(0), only.term),
            Value::Record(_) => return,
        };
        if only != UNKNOWN && !(part.is_object && only == 0) {
            return;
        }
        // A number that is computed from inputs keeps its formula.
        if self.seeks_launches() && term != 0 && !matches!(self.terms.get(term), Term::Base(_)) {
            return;
        }
        let (held, home, part) = (self.sources_of(&value), self.home_of(slot), subscript.numbered(part));
        let (mut named, mut is_renamed) = (Sources::with_capacity(held.len()), false);
        for &source in &held {
            let symbols = &mut self.host().symbols;
            let own = match source {
                Source::Symbol(whole) if symbols.get(whole).size > part.size && !part.suffix.is_empty() => {
                    let id = symbols.part(whole, with_dot(part.suffix), part.size);
                    if home.depth == 0 {
                        symbols.written_as(id, part.text);
                    }
                    Source::Symbol(id)
                }
                other => other,
            };
            is_renamed |= own != source;
            named.extend((!is_renamed || !named.contains(&own)).then_some(own));
        }
        match named[..] {
            [] => named.push(Source::Symbol(self.make_held(slot, part.text, part.size, origin))),
            [Source::Symbol(only)] => self.host().symbols.held_by(only, part.text, home),
            _ => {}
        }
        if named != held {
            let value = self.value_from(named);
            if is_renamed && self.seeks_launches() {
                self.host().namings.note(slot, extent, term, &value);
            }
            self.write_local(slot, extent, value, None);
        }
    }

    pub(super) fn forget(&mut self, address: &Value, size: Option<u32>, name: Option<Ustr>, origin: OriginId) {
        let exact = number(address).and_then(|address| self.variable_at(address));
        for source in self.sources_of(address) {
            if let (Source::Place(place), Some(_)) = (source, name) {
                self.note_exchange(&[place], &[], POINTER);
            }
            let Source::Variable(slot) = source else { continue };
            let whole = self.state[slot].as_ref().map_or(0, |variable| variable.extent.size);
            let offset = exact.map_or(0, |(_, offset)| offset.min(whole));
            let size = size.filter(|_| exact.is_some()).unwrap_or(whole).min(whole - offset);
            let extent = Extent { offset, size, scalar: None };
            let value = match name {
                Some(name) => {
                    let symbol = self.make_held(slot, name, size, origin);
                    let host = self.host();
                    host.symbols.mark_received(symbol);
                    if exact.is_none() && name.ends_with(']') && host.journal.loops().next().is_some() {
                        host.symbols.mark_any_element(symbol);
                    }
                    host.made_in_loop.extend(host.journal.loops().next().map(|scope| (symbol, scope.id)));
                    self.value_from([Source::Symbol(symbol)])
                }
                None if self.seeks_launches() => {
                    let old = self.read_local(slot, extent);
                    self.renewed(slot, &old, extent, origin)
                }
                None => {
                    let old = self.read_local(slot, extent);
                    let (objects, host) = (self.symbols_in(&old), self.host());
                    if !objects.is_empty() {
                        host.stores.forget(|place| host.symbols.wholes(place).any(|whole| objects.contains(&whole)));
                    }
                    old.combine(&old, extent, &mut self.terms, &mut |_, (_, term), _| (Lanes::Same(UNKNOWN), term))
                }
            };
            self.write_local(slot, extent, value, None);
        }
    }
}

/// A suffix with `.` for its first `->`.
fn with_dot(suffix: Ustr) -> Ustr {
    match suffix.as_bytes().windows(2).position(|pair| pair == b"->") {
        Some(arrow) => [&suffix[..arrow], ".", &suffix[arrow + 2..]].concat().as_str().into(),
        None => suffix,
    }
}
