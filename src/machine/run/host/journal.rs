//! The work that a run of host code starts, each piece with the calls, loops and open conditions around it.

use ustr::Ustr;

use super::symbols::{Home, SymbolId};
use crate::machine::action::ScopeKind;
use crate::machine::ir::OriginId;
use crate::machine::runtime::{Role, Work};
use crate::model::ItemId;

#[derive(Clone)]
pub struct Scope {
    /// Tells apart two runs of the same code.
    pub id: usize,
    pub kind: ScopeKind,
    pub origin: OriginId,
    /// How many labels were open where it began, and how many entries had been made.
    labels: usize,
    first_entry: usize,
}

/// The kernel of a launch.
#[derive(Clone, PartialEq)]
pub enum Target {
    /// One of the lowerer's handles.
    Function(i64),
    /// What the driver may have been given as its name.
    Named(Vec<SymbolId>),
    Unknown,
}

/// An argument, or a field of one, and the buffers that it may lead into.
#[derive(Clone)]
pub struct Passed {
    pub role: Role,
    /// Among the kernel's parameters.
    pub position: usize,
    pub field: Ustr,
    pub buffers: Vec<SymbolId>,
    /// It leads into one of them, where a descriptor stands for all.
    pub is_choice: bool,
}

#[derive(Clone)]
pub struct Entry {
    pub work: Work,
    pub name: Ustr,
    pub origin: OriginId,
    pub target: Target,
    pub block: Option<[i64; 3]>,
    pub block_text: Ustr,
    pub passed: Vec<Passed>,
    /// A kernel's arguments that are known integers or null, by position.
    pub numbers: Vec<(usize, i64)>,
    pub stream: Option<SymbolId>,
    pub event: Option<SymbolId>,
    /// It is a wait that names no stream and no event.
    pub awaits_device: bool,
    /// The graph that it is a node of, or that it runs.
    pub graph: Option<SymbolId>,
    /// The capture that it was started in.
    pub capture: Option<usize>,
    /// The slots of the variables that it may write.
    pub written: Vec<usize>,
    /// Its handle as a node.
    pub node: Option<SymbolId>,
    pub scopes: Vec<Scope>,
}

impl Entry {
    /// Lets it stand for another way to do the same work as well.
    pub fn widen(&mut self, other: Self) {
        if self.target != other.target {
            self.target = Target::Unknown;
        }
        self.block = self.block.filter(|_| self.block == other.block);
        self.written.extend(other.written);
        self.numbers.retain(|number| other.numbers.contains(number));
        for passed in other.passed {
            let is_alike =
                |own: &&mut Passed| (own.role, own.position, own.field) == (passed.role, passed.position, passed.field);
            let Some(own) = self.passed.iter_mut().find(is_alike) else {
                self.passed.push(passed);
                continue;
            };
            own.is_choice |= own.buffers != passed.buffers;
            own.buffers.extend(passed.buffers.into_iter().filter(|new| !own.buffers.contains(new)).collect::<Vec<_>>());
        }
    }
}

/// A jump that may have been taken. What runs before its label is reached runs only if it was not.
struct Jump {
    id: usize,
    /// The position of its label among the open ones; none for the end of the program.
    label: Option<usize>,
    /// The scopes that were open, and the jumps to inner labels that had not been taken.
    scopes: Vec<Scope>,
    /// It stands for all the jumps to its label beyond the first [`MOST_JUMPS`].
    is_summary: bool,
}

/// How many jumps to one label are told apart. Each becomes a condition of all the work after it.
const MOST_JUMPS: usize = 32;

#[derive(Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    open: Vec<Scope>,
    /// The functions among those.
    callees: Vec<ItemId>,
    jumps: Vec<Jump>,
    last_id: usize,
    /// What that was when a handle, a graph or an object was last set up.
    latest_set_up: usize,
}

impl Journal {
    pub fn enter(&mut self, kind: ScopeKind, origin: OriginId, labels: usize) {
        self.last_id += 1;
        if let ScopeKind::Callee(function) = kind {
            self.callees.push(function);
        }
        self.open.push(Scope { id: self.last_id, kind, origin, labels, first_entry: self.entries.len() });
    }

    pub fn leave(&mut self) {
        if let Some(Scope { kind: ScopeKind::Callee(_), .. }) = self.open.pop() {
            self.callees.pop();
        }
    }

    pub fn innermost_condition(&self) -> Option<usize> {
        self.open.iter().rfind(|scope| scope.kind.is_condition()).map(|scope| scope.id)
    }

    /// The open loops, from the inside out.
    pub fn loops(&self) -> impl Iterator<Item = &Scope> {
        self.open
            .iter()
            .rev()
            .filter(|scope| matches!(scope.kind, ScopeKind::Loop(_) | ScopeKind::Do(_) | ScopeKind::Each(_)))
    }

    pub fn note_set_up(&mut self) {
        self.latest_set_up = self.last_id;
    }

    /// Whether the innermost loop has set something up. No variable shows that, but its next iteration may use it.
    pub fn has_set_up_in_loop(&self) -> bool {
        self.loops().next().is_some_and(|looped| looped.id <= self.latest_set_up)
    }

    pub fn is_open(&self, id: usize) -> bool {
        self.open.iter().any(|scope| scope.id == id)
    }

    pub fn home(&self) -> Home {
        Home { depth: self.callees.len().saturating_sub(1), function: self.callees.last().copied() }
    }

    /// Whether this call is already running, and an open condition has been passed since. It could then go on for ever.
    pub fn is_recurring(&self, kind: &ScopeKind, origin: OriginId) -> bool {
        let Some(first) = self.open.iter().position(|scope| scope.kind == *kind && scope.origin == origin) else {
            return false;
        };
        let is_later = |jump: &Jump| jump.id > self.open[first].id;
        self.jumps.iter().any(is_later)
            || self.open[first..].iter().any(|scope| !matches!(scope.kind, ScopeKind::Callee(_)))
    }

    /// Drops what the innermost loop's earlier iterations did.
    pub fn start_iteration(&mut self) {
        let Some(looped) = self.open.last() else { return };
        self.entries.truncate(looped.first_entry);
        self.jumps.retain(|jump| jump.id < looped.id);
    }

    /// Notes a jump to the open label at a position. Its conditions are kept only where work `is_listed`.
    pub fn jump(&mut self, label: usize, is_listed: bool) {
        let has_condition = self.open.iter().rev().any(|scope| scope.labels > label && scope.kind.is_condition());
        if !has_condition && self.jumps.iter().all(|jump| jump.label <= Some(label)) {
            return;
        } else if !is_listed {
            return self.add_jump(Some(label), Vec::new());
        }
        let mut scopes = self.scopes_within(Some(label));
        // What lies around the label holds on both paths.
        scopes.retain(|scope| scope.labels > label || !scope.kind.is_condition());
        if scopes.iter().any(|scope| scope.kind.is_condition()) {
            self.add_jump(Some(label), scopes);
        }
    }

    /// Notes the end of the program. One that follows no work of its own is an error path, and no condition worth telling.
    pub fn exit(&mut self) {
        let side = self.open.iter().rfind(|scope| scope.kind.is_condition());
        if side.is_some_and(|side| side.first_entry < self.entries.len()) {
            self.add_jump(None, self.open.clone());
        }
    }

    fn add_jump(&mut self, label: Option<usize>, scopes: Vec<Scope>) {
        let is_summary = self.jumps.iter().filter(|jump| jump.label == label).count() >= MOST_JUMPS;
        // One from before the innermost loop has to outlast its iterations.
        let since = self.loops().next().map_or(0, |looped| looped.id);
        self.jumps.retain(|jump| !(jump.is_summary && jump.label == label && jump.id > since));
        self.last_id += 1;
        self.jumps.push(Jump { id: self.last_id, label, scopes, is_summary });
    }

    /// The label at this position has been reached, so the jumps to it no longer matter.
    pub fn arrive(&mut self, label: usize) {
        self.jumps.retain(|jump| jump.label.is_none_or(|own| own < label));
    }

    /// The scopes of what runs now.
    pub fn scopes(&self) -> Vec<Scope> {
        self.scopes_within(None)
    }

    /// The open scopes, and among them one for each jump that was not taken, if it leads to a label inside `label`.
    fn scopes_within(&self, label: Option<usize>) -> Vec<Scope> {
        let mut scopes = self.open.clone();
        let is_open = |scope: &Scope| self.is_open(scope.id);
        let mut passed: Vec<ScopeKind> = Vec::new();
        for jump in self.jumps.iter().filter(|jump| label.is_none() || jump.label > label) {
            // Past `if (a) return; else if (b) return;`, the second's `!a` goes without saying.
            let is_known = |scope: &Scope| passed.iter().any(|test| scope.kind.is_opposite_of(test));
            let own =
                jump.scopes.iter().filter(|scope| scope.kind.is_condition() && !is_open(scope) && !is_known(scope));
            let Some(first) = own.clone().next().or(jump.scopes.last().filter(|_| jump.is_summary)) else { continue };
            if !jump.is_summary && own.clone().any(|side| self.open.iter().any(|open| open.kind.excludes(&side.kind))) {
                continue;
            }
            let tests: Vec<ScopeKind> = own.filter(|_| !jump.is_summary).map(|scope| scope.kind.clone()).collect();
            passed.extend((tests.len() == 1).then(|| first.kind.clone()));
            let kind = ScopeKind::Unless(tests);
            let place = scopes.iter().position(|scope| scope.id > jump.id).unwrap_or(scopes.len());
            let labels = jump.label.map_or(0, |label| label + 1);
            scopes.insert(place, Scope { id: jump.id, kind, origin: first.origin, labels, first_entry: 0 });
        }
        scopes
    }
}
