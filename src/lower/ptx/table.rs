//! The instructions and types that are known, after the PTX ISA. Any other is a gap.

use super::bits;
use crate::machine::ir::Rule;
use crate::model::{Formula, Ordering, Signal, Vote};
use crate::syntax::{BinaryOp, Scalar};

/// What an instruction does.
#[derive(Clone, Copy)]
pub enum Action {
    /// It only sets its first operand. Its value is computed for plain numbers, and with the listed modifiers.
    Compute(Computation),
    /// It only sets its first operand, to a value that is not computed.
    Uncomputed,
    /// It only sets its first operand, to what only a real run can tell.
    Data,
    /// A warp multiplies matrices in its registers.
    Mma,
    /// A warp group does, from shared memory.
    Wgmma,
    /// It gives the address of the same place in another block of the cluster.
    InPeer,
    Memory(Transfer),
    Meeting(Meeting),
    Branch,
    Trap,
    /// It has no effect that shows in a trace.
    Inert,
}

#[derive(Clone, Copy)]
pub enum Computation {
    Binary(BinaryOp),
    Shift(BinaryOp, Rule),
    /// With a third operand, that is added.
    Multiply,
    Math(Formula),
    /// A count of bits, which is 32 bits wide whatever is counted.
    Count(Formula),
    Negate,
    Invert,
    /// How many of its operands are of the instruction's type; the others are `u32`.
    Bits(usize, Rule),
    Select,
    Compare,
    Move,
    Convert,
    ConvertAddress,
}

#[derive(Clone, Copy)]
pub enum Transfer {
    Load,
    Store,
    Atomic { returns: bool },
    LoadMatrices,
    StoreMatrices,
    Copy,
    BulkCopy,
    BoxCopy,
}

#[derive(Clone, Copy)]
pub enum Meeting {
    /// Its operands are those of the ordering.
    Order(Ordering),
    AwaitAll,
    Barrier {
        waits: bool,
    },
    BarrierVote(Vote),
    /// An operation on an mbarrier that gives nothing back.
    Signal(Signal),
    /// An arrival at one, which gives a token.
    Arrive(Signal),
    /// Asks whether a phase is complete. Which way a program then goes is not known.
    TestWait,
    /// The same, but it waits a while. It is taken to succeed, since a program repeats it until it does.
    TryWait,
    Shuffle(Rule),
    Vote(Vote),
    /// The lanes that its last operand names make a value that only a real run can tell.
    WarpData,
}

const ACCESS: &str = "global shared const local weak relaxed acquire release acq_rel volatile mmio cta cluster gpu sys \
                      nc ca cg cs lu cv wb wt L1 L2 v2 v4 v8";
const ATOMIC: &str = "global shared relaxed acquire release acq_rel cta cluster gpu sys L2 noftz v2 v4 v8 \
                      and or xor cas exch add inc dec min max";
const MATRICES: &str = "sync aligned m8n8 x1 x2 x4 trans shared";
const SIGNAL: &str = "shared relaxed acquire release cta cluster expect_tx noComplete parity noinc";
const ALIGNED: &str = "aligned";
/// A row whose modifiers change nothing that a trace shows.
const ANY: &str = "*";

/// The start of an opcode, what it does, and the modifiers that may follow beside types.
const ROWS: &[(&str, Action, &str)] = {
    use {self::Meeting::*, Action::*, BinaryOp::*, Computation::*, Transfer::*};
    use {crate::model::Signal as S, crate::model::Vote as V, Formula as F, Ordering as O};
    &[
        ("add", Compute(Binary(Add)), "rn"),
        ("sub", Compute(Binary(Sub)), "rn"),
        ("div", Compute(Binary(Div)), "rn"),
        ("rem", Compute(Binary(Rem)), ""),
        ("and", Compute(Binary(BitAnd)), ""),
        ("or", Compute(Binary(BitOr)), ""),
        ("xor", Compute(Binary(BitXor)), ""),
        ("shl", Compute(Shift(Shl, bits::shift_left)), ""),
        ("shr", Compute(Shift(Shr, bits::shift_right)), ""),
        ("mul", Compute(Multiply), "lo hi wide rn"),
        ("mad", Compute(Multiply), "lo hi wide"),
        ("mul24.lo", Compute(Math(F::Mul24)), ""),
        ("fma.rn", Compute(Math(F::Fma)), ""),
        ("min", Compute(Math(F::Min)), ""),
        ("max", Compute(Math(F::Max)), ""),
        ("abs", Compute(Math(F::Abs)), ""),
        ("brev", Compute(Math(F::Reverse)), ""),
        ("popc", Compute(Count(F::Popcount)), ""),
        ("clz", Compute(Count(F::LeadingZeros)), ""),
        ("neg", Compute(Negate), ""),
        ("not", Compute(Invert), ""),
        ("cnot", Compute(Bits(1, bits::is_zero)), ""),
        ("sad", Compute(Bits(3, bits::add_distance)), ""),
        ("bfe", Compute(Bits(1, bits::extract)), ""),
        ("bfi", Compute(Bits(2, bits::insert)), ""),
        ("bfind", Compute(Bits(1, bits::highest)), ""),
        ("bfind.shiftamt", Compute(Bits(1, bits::shift_to_top)), ""),
        ("prmt", Compute(Bits(3, bits::permute)), ""),
        ("lop3", Compute(Bits(4, bits::look_up)), ""),
        ("shf.l.wrap", Compute(Bits(2, bits::funnel::<true, false>)), ""),
        ("shf.l.clamp", Compute(Bits(2, bits::funnel::<true, true>)), ""),
        ("shf.r.wrap", Compute(Bits(2, bits::funnel::<false, false>)), ""),
        ("shf.r.clamp", Compute(Bits(2, bits::funnel::<false, true>)), ""),
        ("selp", Compute(Select), ""),
        ("setp", Compute(Compare), "eq ne lt le gt ge lo ls hi hs and or xor"),
        ("mov", Compute(Move), ""),
        ("cvt", Compute(Convert), ""),
        ("cvta", Compute(ConvertAddress), "to global shared const local"),
        ("activemask", Data, ""),
        ("match", Meeting(WarpData), ANY),
        ("redux", Meeting(WarpData), ANY),
        ("mma", Mma, ANY),
        ("wgmma.mma_async", Wgmma, ANY),
        ("wgmma.commit_group", Meeting(Order(O::CommitProducts)), "sync aligned"),
        ("wgmma.wait_group", Meeting(Order(O::AwaitProducts)), "sync aligned"),
        // It orders only registers.
        ("wgmma.fence", Inert, "sync aligned"),
        ("mapa", InPeer, "shared"),
        ("ld", Memory(Load), ACCESS),
        ("ldu", Memory(Load), ACCESS),
        ("st", Memory(Store), ACCESS),
        ("atom", Memory(Atomic { returns: true }), ATOMIC),
        ("red", Memory(Atomic { returns: false }), ATOMIC),
        (
            "multimem.ld_reduce",
            Memory(Load),
            "weak relaxed acquire cta cluster gpu sys global add min max and or xor acc v2 v4 v8",
        ),
        ("multimem.st", Memory(Store), ACCESS),
        ("multimem.red", Memory(Atomic { returns: false }), ATOMIC),
        ("ldmatrix", Memory(LoadMatrices), MATRICES),
        ("stmatrix", Memory(StoreMatrices), MATRICES),
        ("cp.async", Memory(Copy), "ca cg shared global L2"),
        ("cp.async.bulk", Memory(BulkCopy), "shared global mbarrier bulk_group multicast L2"),
        ("cp.async.bulk.tensor", Memory(BoxCopy), "1d 2d 3d 4d 5d tile shared global mbarrier bulk_group multicast L2"),
        ("cp.async.commit_group", Meeting(Order(O::Commit)), ""),
        ("cp.async.wait_group", Meeting(Order(O::Await)), ""),
        ("cp.async.wait_all", Meeting(AwaitAll), ""),
        ("cp.async.bulk.commit_group", Meeting(Order(O::CommitBulk)), ""),
        ("cp.async.bulk.wait_group", Meeting(Order(O::AwaitBulk)), "read"),
        ("cp.async.bulk.prefetch", Inert, ANY),
        ("cp.async.mbarrier.arrive", Meeting(Signal(S::TieCopies)), SIGNAL),
        ("bar.sync", Meeting(Barrier { waits: true }), ALIGNED),
        ("bar.arrive", Meeting(Barrier { waits: false }), ALIGNED),
        ("bar.red.popc", Meeting(BarrierVote(V::Count)), ALIGNED),
        ("bar.red.and", Meeting(BarrierVote(V::All)), ALIGNED),
        ("bar.red.or", Meeting(BarrierVote(V::Any)), ALIGNED),
        ("bar.warp.sync", Meeting(Order(O::Warp)), ""),
        ("bar.cluster.arrive", Meeting(Order(O::Arrival)), "aligned release relaxed"),
        ("bar.cluster.wait", Meeting(Order(O::Cluster)), "aligned acquire"),
        ("membar", Meeting(Order(O::Fence)), "cta gl sys proxy alias"),
        (
            "fence",
            Meeting(Order(O::Fence)),
            "sc acq_rel acquire release cta cluster gpu sys proxy alias async global shared sync_restrict",
        ),
        // These order one thread's accesses with its copies, or with a cluster's barrier. They pass on no flag.
        ("fence.proxy.async", Inert, "global shared"),
        ("fence.mbarrier_init", Inert, "release cluster"),
        ("mbarrier.init", Meeting(Signal(S::Init)), SIGNAL),
        ("mbarrier.inval", Inert, SIGNAL),
        ("mbarrier.arrive", Meeting(Arrive(S::Arrive)), SIGNAL),
        ("mbarrier.arrive_drop", Meeting(Arrive(S::ArriveAndDrop)), SIGNAL),
        ("mbarrier.expect_tx", Meeting(Signal(S::ExpectBytes)), SIGNAL),
        ("mbarrier.complete_tx", Meeting(Signal(S::CompleteBytes)), SIGNAL),
        ("mbarrier.test_wait", Meeting(TestWait), SIGNAL),
        ("mbarrier.try_wait", Meeting(TryWait), SIGNAL),
        ("shfl.sync.up", Meeting(Shuffle(bits::lane_below)), ""),
        ("shfl.sync.down", Meeting(Shuffle(bits::lane_above)), ""),
        ("shfl.sync.bfly", Meeting(Shuffle(bits::lane_across)), ""),
        ("shfl.sync.idx", Meeting(Shuffle(bits::lane_named)), ""),
        ("vote.sync.any", Meeting(Vote(V::Any)), ""),
        ("vote.sync.all", Meeting(Vote(V::All)), ""),
        ("vote.sync.ballot", Meeting(Vote(V::Ballot)), ""),
        ("bra", Branch, "uni"),
        ("trap", Trap, ""),
        ("brkpt", Trap, ""),
    ]
};

/// The opcodes that only set their first operand from the others, and whose values are not computed.
const UNCOMPUTED: &str = "addc subc madc mul24 mad24 dp4a dp2a fns szext bmsk set slct fma copysign testp rcp sqrt rsqrt \
                          sin cos lg2 ex2 tanh isspacep createpolicy getctarank elect movmatrix \
                          vadd vsub vabsdiff vmin vmax vshl vshr vmad vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 \
                          vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4";
const INERT: &str = "prefetch prefetchu applypriority nanosleep pmevent griddepcontrol setmaxnreg";

/// A type that an instruction names.
#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    /// For a packed or a narrow float, the integer that holds it.
    pub scalar: Scalar,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Any value of that size.
    Bits,
    /// The scalar is what it means.
    Number,
    Encoded,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        use {Kind::*, Scalar::*};
        let (scalar, kind) = match name {
            "pred" => (Bool, Number),
            "b8" => (U8, Bits),
            "b16" => (U16, Bits),
            "b32" => (U32, Bits),
            "b64" => (U64, Bits),
            "u8" => (U8, Number),
            "u16" => (U16, Number),
            "u32" => (U32, Number),
            "u64" => (U64, Number),
            "s8" => (I8, Number),
            "s16" => (I16, Number),
            "s32" => (I32, Number),
            "s64" => (I64, Number),
            "f32" => (F32, Number),
            "f64" => (F64, Number),
            "f16" | "bf16" | "e4m3x2" | "e5m2x2" => (U16, Encoded),
            "f16x2" | "bf16x2" | "tf32" | "u16x2" | "s16x2" | "e4m3x4" | "e5m2x4" => (U32, Encoded),
            _ => return None,
        };
        Some(Self { scalar, kind })
    }
}

/// An opcode that the table has.
pub struct Opcode<'t> {
    pub text: &'t str,
    pub action: Action,
    pub types: Vec<Type>,
    /// Without what follows `::`.
    pub modifiers: Vec<&'t str>,
}

fn lists(words: &str, word: &str) -> bool {
    words == ANY || words.split_whitespace().any(|listed| listed == word)
}

impl<'t> Opcode<'t> {
    pub fn named(text: &'t str) -> Option<Self> {
        let mut parts: Vec<&str> =
            text.split('.').map(|part| part.split_once("::").map_or(part, |split| split.0)).collect();
        // `barrier.cta.sync` and `bar.sync` differ only in whether a whole warp has to come at once.
        if let ["bar" | "barrier", ..] = parts[..] {
            parts[0] = "bar";
            parts.retain(|&part| part != "cta");
        }
        let starts = |start: &str| start.split('.').eq(parts.iter().copied().take(start.split('.').count()));
        let (start, action, allowed) = match ROWS.iter().filter(|row| starts(row.0)).max_by_key(|row| row.0.len()) {
            Some(row) => *row,
            None if lists(UNCOMPUTED, parts[0]) => (parts[0], Action::Uncomputed, ANY),
            None if lists(INERT, parts[0]) => (parts[0], Action::Inert, ANY),
            None => return None,
        };
        let rest = &parts[start.split('.').count()..];
        let modifiers: Vec<&str> = rest.iter().copied().filter(|part| Type::named(part).is_none()).collect();
        let action = match action {
            _ if modifiers.iter().all(|modifier| lists(allowed, modifier)) => action,
            Action::Compute(_) => Action::Uncomputed,
            _ => return None,
        };
        Some(Self { text, action, types: rest.iter().copied().filter_map(Type::named).collect(), modifiers })
    }

    /// Whether all threads have to come to a barrier at this very instruction. `bar` is short for that.
    pub fn is_aligned(&self) -> bool {
        self.has("aligned") || self.text.starts_with("bar.")
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The number in a modifier such as `v4` or `x2`.
    pub fn count(&self, letter: char) -> Option<u32> {
        self.modifiers.iter().find_map(|modifier| modifier.strip_prefix(letter)?.parse().ok())
    }
}
