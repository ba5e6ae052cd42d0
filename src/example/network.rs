//! Sums over the free inputs, kept so that changing one input recomputes only what depends on it.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::shape::symbolic::{Atom, Kind, Operation, Sum};

/// Each has a bit in a word.
pub const MOST_VARIABLES: usize = 64;

/// Room is made for so many nodes at a time.
const GROWTH: usize = 256;
const USUAL_NODES: usize = 48;

pub type NodeId = usize;
type Operands = SmallVec<[NodeId; 4]>;

pub struct Variable {
    pub atom: Atom,
    pub value: i64,
    pub most: i64,
}

enum Formula {
    Number(i64),
    Variable(usize),
    /// Each monomial's factor, and how many of the node's operands it multiplies.
    Sum(SmallVec<[(i64, usize); 4]>),
    Apply(Operation),
    Unknown,
}

struct Node {
    formula: Formula,
    operands: Operands,
    /// The variables that it depends on; none if its value can never be known.
    variables: u64,
    is_unknown: bool,
    is_polynomial: bool,
    /// It and the nodes that it is computed from, once they have been asked for.
    parts: Option<Rc<[NodeId]>>,
}

pub struct Network {
    pub variables: Vec<Variable>,
    /// What the kernel's parameters and the launch's sizes are, in the launcher's inputs.
    definitions: FxHashMap<Atom, Sum>,
    nodes: Vec<Node>,
    of_sum: FxHashMap<Sum, NodeId>,
    of_atom: FxHashMap<Atom, NodeId>,
    /// By node, and which of them are up to date.
    values: Vec<Option<i64>>,
    current: FixedBitSet,
    /// For each variable, the nodes that depend on it.
    dependents: Vec<FixedBitSet>,
}

/// The parts of a network that computing a value reads, apart from those that it writes.
struct Evaluation<'n> {
    nodes: &'n [Node],
    variables: &'n [Variable],
    values: &'n mut [Option<i64>],
    current: &'n mut FixedBitSet,
}

impl Evaluation<'_> {
    #[inline(always)]
    fn value(&mut self, id: NodeId) -> Option<i64> {
        if self.current.put(id) {
            return self.values[id];
        }
        let value = self.computed(&self.nodes[id]);
        self.values[id] = value;
        value
    }

    fn computed(&mut self, node: &Node) -> Option<i64> {
        match &node.formula {
            Formula::Number(number) => Some(*number),
            Formula::Variable(variable) => Some(self.variables[*variable].value),
            Formula::Sum(monomials) => {
                let (mut sum, mut operands) = (0_i64, node.operands.iter());
                for &(mut product, count) in monomials {
                    for &operand in operands.by_ref().take(count) {
                        product = product.checked_mul(self.value(operand)?)?;
                    }
                    sum = sum.checked_add(product)?;
                }
                Some(sum)
            }
            Formula::Apply(operation) => {
                let mut known = [0; 3];
                for (slot, &operand) in known.iter_mut().zip(&node.operands) {
                    *slot = self.value(operand)?;
                }
                operation.apply(&known[..node.operands.len()])
            }
            Formula::Unknown => None,
        }
    }
}

impl Network {
    pub fn new(variables: Vec<Variable>, definitions: FxHashMap<Atom, Sum>) -> Self {
        let dependents = vec![FixedBitSet::new(); variables.len()];
        let (nodes, values, current) =
            (Vec::with_capacity(USUAL_NODES), Vec::with_capacity(USUAL_NODES), FixedBitSet::new());
        let of_sum = FxHashMap::with_capacity_and_hasher(USUAL_NODES, Default::default());
        let of_atom = FxHashMap::with_capacity_and_hasher(USUAL_NODES, Default::default());
        Self { variables, definitions, nodes, of_sum, of_atom, values, current, dependents }
    }

    pub fn node(&mut self, sum: &Sum) -> NodeId {
        if let Some(atom) = sum.only_atom() {
            return self.atom(atom);
        } else if let Some(&known) = self.of_sum.get(sum) {
            return known;
        }
        let operands = sum.atoms().map(|atom| self.atom(atom)).collect();
        let node =
            self.add(Formula::Sum(sum.monomials().iter().map(|own| (own.factor, own.atoms.len())).collect()), operands);
        self.of_sum.insert(sum.clone(), node);
        node
    }

    fn atom(&mut self, atom: &Atom) -> NodeId {
        if let Some(&known) = self.of_atom.get(atom) {
            return known;
        }
        let node = match (atom.constant(), atom.kind()) {
            (Some(number), _) => self.add(Formula::Number(number), Operands::new()),
            (_, Kind::Group(sum)) => self.node(sum),
            (_, Kind::Apply(operation, operands))
                if !matches!(operation, Operation::Ratio | Operation::Function(_)) =>
            {
                let operands = operands.iter().map(|operand| self.node(operand)).collect();
                self.add(Formula::Apply(*operation), operands)
            }
            _ => match (self.variables.iter().position(|own| own.atom == *atom), self.definitions.get(atom).cloned()) {
                (Some(variable), _) => self.add(Formula::Variable(variable), Operands::new()),
                (_, Some(definition)) => self.node(&definition),
                _ => self.add(Formula::Unknown, Operands::new()),
            },
        };
        self.of_atom.insert(atom.clone(), node);
        node
    }

    fn add(&mut self, formula: Formula, operands: Operands) -> NodeId {
        let inner = || operands.iter().map(|&operand| &self.nodes[operand]);
        let is_unknown = matches!(formula, Formula::Unknown) || inner().any(|node| node.is_unknown);
        let variables = match formula {
            _ if is_unknown => 0,
            Formula::Variable(variable) => 1 << variable,
            _ => inner().fold(0, |all, node| all | node.variables),
        };
        let is_polynomial =
            variables == 0 || !matches!(formula, Formula::Apply(_)) && inner().all(|node| node.is_polynomial);
        let id = self.nodes.len();
        self.nodes.push(Node { formula, operands, variables, is_unknown, is_polynomial, parts: None });
        self.values.push(None);
        if id == self.current.len() {
            self.dependents.iter_mut().chain([&mut self.current]).for_each(|nodes| nodes.grow(id + GROWTH));
        }
        for (variable, dependents) in self.dependents.iter_mut().enumerate() {
            dependents.set(id, variables >> variable & 1 == 1);
        }
        id
    }

    pub fn variables_of(&self, node: NodeId) -> u64 {
        self.nodes[node].variables
    }

    pub fn is_polynomial(&self, node: NodeId) -> bool {
        self.nodes[node].is_polynomial
    }

    /// Returns the old value.
    #[inline]
    pub fn set(&mut self, variable: usize, value: i64) -> i64 {
        let old = std::mem::replace(&mut self.variables[variable].value, value);
        if old != value {
            self.current.difference_with(&self.dependents[variable]);
        }
        old
    }

    pub fn value_of(&mut self, sum: &Sum) -> Option<i64> {
        let node = self.node(sum);
        self.value(node)
    }

    #[inline]
    pub fn value(&mut self, id: NodeId) -> Option<i64> {
        Evaluation {
            nodes: &self.nodes,
            variables: &self.variables,
            values: &mut self.values,
            current: &mut self.current,
        }
        .value(id)
    }

    /// The dividend and the divisor, if it is a remainder.
    pub fn as_remainder(&self, id: NodeId) -> Option<(NodeId, NodeId)> {
        let node = &self.nodes[id];
        matches!(node.formula, Formula::Apply(Operation::Remainder)).then(|| (node.operands[0], node.operands[1]))
    }

    /// A node and those that it is computed from.
    fn parts(&mut self, id: NodeId) -> Rc<[NodeId]> {
        if let Some(known) = &self.nodes[id].parts {
            return known.clone();
        }
        // Operands come before their nodes.
        let (mut parts, mut seen, mut next) = (vec![id], FixedBitSet::with_capacity(id), 0);
        while let Some(&part) = parts.get(next) {
            parts.extend(self.nodes[part].operands.iter().filter(|&&operand| !seen.put(operand)));
            next += 1;
        }
        self.nodes[id].parts.insert(parts.into()).clone()
    }

    /// The present values of all that something which depends on a variable is divided by.
    pub fn divisors_in(&mut self, id: NodeId, variable: usize) -> Vec<i64> {
        let mut divisors = Vec::new();
        if self.is_polynomial(id) {
            return divisors;
        }
        for &part in &*self.parts(id) {
            if let Node { formula: Formula::Apply(Operation::Quotient | Operation::Remainder), operands, .. } =
                &self.nodes[part]
                && self.nodes[operands[0]].variables >> variable & 1 == 1
                && let Some(divisor @ 2..) = self.value(operands[1])
                && !divisors.contains(&divisor)
            {
                divisors.push(divisor);
            }
        }
        divisors
    }

    pub fn numbers_in(&mut self, id: NodeId) -> Vec<i64> {
        let mut parts = self.parts(id).to_vec();
        parts.retain(|&part| self.nodes[part].variables == 0);
        parts.into_iter().filter_map(|part| self.value(part)).collect()
    }
}
