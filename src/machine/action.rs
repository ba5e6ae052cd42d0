//! What host code does beyond a kernel's code: it names what it does not know, and it starts work on the GPU.

use std::rc::Rc;

use ustr::Ustr;

use super::ir::OriginId;
use super::runtime::{Role, Work};
use crate::model::ItemId;
use crate::syntax::Scalar;

#[derive(Debug)]
pub enum Action {
    /// Evaluates its operands. Of its own value, only the name is known.
    Symbol { name: Ustr, size: u32, is_provisional: bool },
    /// The address of a variable, a field or an element, which gives a name to whatever unknown value lies there.
    /// With no operand, it is that of a global. Further operands are what an element's index depends on.
    Part(Part),
    /// The address of a global number, which is kept like a variable. They are counted in the order of their first mention.
    Global(usize),
    /// Code that is not followed may change the global numbers.
    ForgetGlobals,
    /// What a method of the first operand returns, where that is not followed.
    Method { suffix: Ustr, text: Ustr, measure: Option<Measure> },
    /// The value that a variable starts with.
    Set(Setting),
    /// A pointer or a tensor, which is also the result, and then its bytes or its sizes.
    Storage { is_tensor: bool },
    /// An address in device memory, and the tensor map that is copied there.
    Upload,
    /// The scalars that a launch is made with.
    Launch { site: usize, fields: Vec<Field> },
    /// Evaluates its operands, and is an unknown value that leads where the first of them does.
    Alias,
    /// The same for `data_ptr<T>()`, which tells the size of its tensor's elements.
    Elements(u32),
    /// The same, but null stays null.
    Cast,
    /// An iterator, written so, that leads into all that its operands do.
    Bundle(Ustr),
    /// An address. Forgets so many bytes there, or the whole variable. With a name, they now hold something new.
    Forget { size: Option<u32>, name: Option<Ustr> },
    /// The value of its operand, on which a branch is about to decide.
    Test(Test),
    /// Starts a loop's iteration. Only the work of the last, which is the most general, is kept.
    Iteration,
    /// A loop's test: false if its operand is, and otherwise unknown.
    Again,
    /// Evaluates its operand inside a scope.
    Within(ScopeKind),
    /// Evaluates its second operand, a call, if its first is true; and inside the scope if that is not known.
    Candidate(ScopeKind),
    /// The object at an address has just been made, and is of this class.
    Made(ItemId),
    /// Whether the object at an address is of one of the `classes`. That is known only of one whose class is `among` these.
    IsInstance { classes: Vec<ItemId>, among: Rc<[ItemId]> },
    /// Notes code that is passed over. Its operand, which is also its value, is something that this code is handed.
    Omit(Omission),
    /// A pointer that the launcher is handed. Where one caller leaves it null, it is taken to lead to an array.
    Present(Ustr),
    /// Ends the program.
    Exit,
    /// A call of the runtime or a library, or a launch.
    Call { name: Ustr, work: Work, operands: Vec<Operand> },
}

/// Why code that may start work is not run.
#[derive(Debug, Clone, Copy)]
pub struct Omission {
    pub reason: Ustr,
    /// Otherwise it is told only where it may matter.
    pub is_always_told: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Part {
    /// As it is written.
    pub text: Ustr,
    /// `.field`, `->field` or `[index]`; for a variable, nothing.
    pub suffix: Ustr,
    pub size: u32,
    /// Its type is not known, so it has an identity even if its bytes are known.
    pub is_object: bool,
    /// The second operand is the index itself, and not one of the variables in it.
    pub has_index: bool,
}

/// Which size of a tensor a method returns.
#[derive(Debug, Clone, Copy)]
pub enum Measure {
    /// That of one axis. A negative one counts from the innermost.
    Size(i64),
    Elements,
}

/// A variable or a parameter that holds a number.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub name: Ustr,
    pub scalar: Scalar,
    pub is_parameter: bool,
    /// It is a parameter of the function that holds the launch.
    pub is_launchers: bool,
}

/// Where a scalar lies in a kernel's argument.
#[derive(Debug, Clone, Default)]
pub struct Field {
    /// As `.sizes[1]`; empty if it is the whole argument.
    pub path: Ustr,
    pub record_size: u32,
    pub is_float: bool,
}

/// A number outside all functions, which the host may change.
#[derive(Clone)]
pub struct Global {
    pub name: Ustr,
    pub scalar: Scalar,
}

/// What is known of an argument beside its value.
#[derive(Debug, Default)]
pub struct Operand {
    pub role: Role,
    /// As it is written.
    pub text: Ustr,
    /// It may lead to memory.
    pub is_pointer: bool,
    pub is_integer: bool,
    /// For a record, or a pointer to one: its size, and the names and offsets of its pointers.
    pub size: u32,
    pub fields: Vec<(Ustr, u32)>,
    /// For an array of pointers to a kernel's arguments, what its initialiser says of those.
    pub pointees: Vec<Operand>,
}

/// What a branch decides on.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    Expr(OriginId),
    /// Whether the value of a `switch` is one of the labels; or for a run with `default`, none of them.
    Case {
        value: OriginId,
        labels: Vec<OriginId>,
        is_default: bool,
    },
    /// Whether a call means this one of its candidates.
    Callee(OriginId, ItemId),
    /// Whether a function that is not followed calls the one that it is handed.
    Callback(Ustr),
}

#[derive(Debug, Clone, PartialEq)]
pub enum ScopeKind {
    Callee(ItemId),
    /// With its test, if it has one.
    Loop(Option<OriginId>),
    /// A loop whose test comes after its body.
    Do(OriginId),
    /// A loop over this range.
    Each(OriginId),
    /// A side of a branch whose test is not known.
    Side(Test, bool),
    /// What follows a jump that was taken if all of these held. With none, what follows too many jumps to list.
    Unless(Vec<ScopeKind>),
}

impl Test {
    /// Whether both are alternatives of one choice, so that at most one holds.
    pub fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Case { value, labels, is_default },
                Self::Case { value: same, labels: theirs, is_default: other },
            ) => {
                let has = |own: &[OriginId], others: &[OriginId]| own.iter().all(|label| others.contains(label));
                value == same
                    && match (is_default, other) {
                        (false, false) => labels.iter().all(|label| !theirs.contains(label)),
                        (true, false) => has(theirs, labels),
                        (false, true) => has(labels, theirs),
                        (true, true) => false,
                    }
            }
            (Self::Callee(call, own), Self::Callee(same, theirs)) => call == same && own != theirs,
            _ => false,
        }
    }
}

impl ScopeKind {
    /// Whether nothing can run inside both.
    pub fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Side(test, holds), Self::Side(same, too)) if test == same => holds != too,
            (Self::Side(test, true), Self::Side(other, true)) => test.excludes(other),
            (Self::Unless(taken), side) | (side, Self::Unless(taken)) => taken[..] == *std::slice::from_ref(side),
            _ => false,
        }
    }

    /// Whether they are the two sides of one branch.
    pub fn is_opposite_of(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Side(test, holds), Self::Side(same, too)) if test == same && holds != too)
    }

    pub fn is_condition(&self) -> bool {
        matches!(self, Self::Side(..) | Self::Unless(_))
    }
}
