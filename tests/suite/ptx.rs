//! Inline PTX.

use serde_json::{Value, json};

use crate::driver::{Tree, list};

/// The trace of one block of 64 threads.
pub fn trace_of(body: &str) -> Value {
    let source = format!(
        "namespace cg = cooperative_groups;
        __global__ void k(const float* in, char* out, int* flags) {{ unsigned t = threadIdx.x; {body} }}"
    );
    Tree::of(&source).json("trace k --grid 1 --block 64 --format json")
}

/// The offsets and sizes of a thread's accesses to an array.
pub fn touched(trace: &Value, array: &str, thread: u32) -> Vec<(i64, i64)> {
    let own = list(&trace["accesses"]).iter().filter(|access| access["array"] == array && access["thread"] == thread);
    own.map(|access| (access["offset"].as_i64().unwrap(), access["size"].as_i64().unwrap())).collect()
}

#[track_caller]
pub fn exact(body: &str) -> Value {
    let trace = trace_of(body);
    assert_eq!(trace["status"], "exact", "{body}: {}", trace["reasons"]);
    trace
}

#[track_caller]
fn partial(body: &str, reason: &str) {
    let trace = trace_of(&format!("{body} out[t] = 1;"));
    assert_eq!(trace["status"], "partial", "{body}");
    assert!(trace["reasons"][0]["message"].as_str().unwrap().contains(reason), "{}", trace["reasons"]);
}

/// Each row is the text of a statement that sets `%0` from `%1`, the thread's index, and what thread 37 gets.
#[test]
fn instructions_compute_what_the_isa_says() {
    let rows: &[(&str, u32)] = &[
        ("mov.u32 %0, %%tid.x;", 37),
        ("mov.u32 %0, %%ntid.x;", 64),
        ("mov.u32 %0, %laneid;", 5),
        ("mov.u32 %0, %%lanemask_lt;", 0x1f),
        ("mov.u32 %0, %%lanemask_le;", 0x3f),
        ("mov.u32 %0, %%lanemask_eq;", 0x20),
        ("mov.u32 %0, %%lanemask_ge;", !0x1f),
        ("mov.u32 %0, %%lanemask_gt;", !0x3f),
        ("sub.s32 %0, %1, 40;", -3_i32 as u32),
        ("mad.lo.u32 %0, %1, 3, WARP_SZ;", 143),
        ("mul.hi.u32 %0, %1, 0x80000000;", 18),
        ("mul.hi.s32 %0, %1, 0x80000000;", -19_i32 as u32),
        ("{ .reg .s64 w; mul.wide.s32 w, %1, -1; mov.b64 {_, %0}, w; }", u32::MAX),
        ("{ .reg .u16 h<2>; cvt.u16.u32 h0, %1; mov.u16 h1, 2; mov.b32 %0, {h0, h1}; }", 0x2_0025),
        ("{ .reg .u32 x; mov.u32 x, 0x1f0; cvt.s32.s8 %0, x; }", -16_i32 as u32),
        ("{ .reg .f32 x; mov.f32 x, 0f3F800000; mov.b32 %0, x; }", 0x3f80_0000),
        ("{ .reg .f32 x; mul.rn.f32 x, 0.5, 3.0; fma.rn.f32 x, x, 2.0, 1.0; mov.b32 %0, x; }", 0x4080_0000),
        ("div.s32 %0, %1, -18;", -2_i32 as u32),
        ("rem.u32 %0, %1, 010;", 5),
        ("min.s32 %0, %1, -1;", u32::MAX),
        ("min.u32 %0, %1, -1;", 37),
        ("neg.s32 %0, %1; abs.s32 %0, %0; not.b32 %0, %0;", !37),
        ("shl.b32 %0, 1, %1;", 0),
        ("shr.s32 %0, -64, %1;", u32::MAX),
        ("shr.u32 %0, %1, 2;", 9),
        ("popc.b32 %0, %1;", 3),
        ("clz.b32 %0, %1;", 26),
        ("brev.b32 %0, %1;", 0xa400_0000),
        ("bfind.u32 %0, %1;", 5),
        ("bfind.s32 %0, -1;", u32::MAX),
        ("bfind.shiftamt.u32 %0, %1;", 26),
        ("bfe.u32 %0, %1, 2, 4;", 9),
        ("bfe.s32 %0, %1, 2, 4;", -7_i32 as u32),
        ("bfe.s32 %0, 0x80000000, 40, 3;", u32::MAX),
        ("bfi.b32 %0, %1, -1, 28, 8;", 0x5fff_ffff),
        ("prmt.b32 %0, 0x80332211, %1, 0x4b10;", 0x25ff_2211),
        ("lop3.b32 %0, %1, 0x0f, 0x100, (0xf0 & 0xcc) | 0xaa;", 0x105),
        ("shf.l.wrap.b32 %0, 0xf0000000, 1, %1;", 0x3e),
        ("shf.r.clamp.b32 %0, 7, 9, %1;", 9),
        ("sad.u32 %0, %1, 40, 100;", 103),
        ("{ .reg .pred p, q; setp.lt.s32 p|q, %1, -1; selp.u32 %0, 1, 2, q; }", 1),
        ("{ .reg .pred p, q; setp.lo.u32 p, %1, -1; setp.eq.and.u32 q, %1, 37, !p; selp.u32 %0, 1, 2, q; }", 2),
        (
            "{ .reg .pred p; mov.u32 %0, 1; setp.gt.u32 p, %1, 9; @p bra L%=; mov.u32 %0, 2; L%=: @!p mov.u32 %0, 3; }",
            1,
        ),
        ("{ .reg .u32 x; mov.u32 x, 1; { .reg .u32 x; mov.u32 x, 2; } /* the outer one */ mov.u32 %0, x; }", 1),
        ("shfl.sync.down.b32 %0, %1, 2, 31, -1;", 39),
        ("shfl.sync.down.b32 %0, %1, 3, 0x181f, -1;", 37),
        ("shfl.sync.up.b32 %0, %1, 5, 0, -1;", 32),
        ("shfl.sync.bfly.b32 %0, %1, 16, 31, -1;", 53),
        ("shfl.sync.idx.b32 %0, %1, 10, 0x1c1f, -1;", 38),
        ("{ .reg .pred p; shfl.sync.up.b32 %0|p, %1, 6, 0, -1; @!p mov.u32 %0, 0; }", 0),
        ("{ .reg .pred p; setp.lt.u32 p, %1, 35; vote.sync.ballot.b32 %0, p, -1; }", 7),
        ("{ .reg .pred p; setp.lt.u32 p, %1, 35; bar.red.popc.u32 %0, 0, p; }", 35),
    ];
    let statement = |row: &(&str, u32)| format!(r#"asm volatile("{}" : "=r"(v) : "r"(t)); out[v] = 1;"#, row.0);
    let trace = exact(&format!("unsigned v; {}", rows.iter().map(statement).collect::<String>()));
    let offsets = touched(&trace, "out", 37);
    assert_eq!(offsets.len(), rows.len());
    for ((text, expected), (offset, _)) in rows.iter().zip(offsets) {
        assert_eq!(offset, i64::from(*expected), "{text}");
    }
}

#[test]
fn addresses_are_expressions() {
    let load = |text: &str| {
        let body =
            format!(r#"const float* p = in + t; float v; asm("{text}" : "=f"(v), "+l"(p) : "n"(32)); out[t] = v;"#);
        touched(&exact(&body), "in", 1)
    };
    assert_eq!(load("{ add.u64 %1, %1, 128; ld.global.f32 %0, [%1]; }"), [(132, 4)]);
    assert_eq!(load("ld.global.nc.L1::no_allocate.f32 %0, [%1+-4];"), [(0, 4)]);
    assert_eq!(load("ld.f32 %0, [%1+0x10];"), [(20, 4)]);
    assert_eq!(load(r"// a comment\n\t ld.global.f32 %0, [%1+%2*4+16];"), [(148, 4)]);
    assert_eq!(load("ld.global.v4.f32 {%0, _, _, _}, [%1+12];"), [(16, 16)]);
    assert_eq!(load("red.global.add.noftz.f16x2 [%1], 1;"), [(4, 4)]);
}

#[test]
fn values_pass_through_shared_memory() {
    let trace = exact(
        r#"__shared__ unsigned s[128]; unsigned at, v;
        asm("{ .reg .u64 a; cvta.to.shared.u64 a, %1; cvt.u32.u64 %0, a; }" : "=r"(at) : "l"(s));
        asm volatile("st.shared.v2.u32 [%0], {%1, %2};" :: "r"(at + 8 * t), "r"(t), "r"(t + 100));
        asm volatile("barrier.sync 0;");
        asm volatile("ld.shared.u32 %0, [%1+4];" : "=r"(v) : "r"(at + 8 * (63 - t)));
        out[v] = 1;"#,
    );
    assert_eq!(touched(&trace, "out", 3), [(160, 1)]);
    assert_eq!(list(&trace["accesses"]).last().unwrap()["phase"], 1);
}

#[test]
fn a_guard_or_a_branch_holds_a_store_back() {
    for store in ["@!p st.global.u8 [%0], 1;", "@p bra DONE; st.global.u8 [%0], 1; DONE:"] {
        let body =
            format!(r#"asm volatile("{{ .reg .pred p; setp.ge.u32 p, %1, 4; {store} }}" :: "l"(out + t), "r"(t));"#);
        assert_eq!(list(&exact(&body)["accesses"]).len(), 4);
    }
}

#[test]
fn a_copy_reads_only_what_it_is_told_to() {
    let copy = |read: &str| {
        trace_of(&format!(
            r#"__shared__ float4 s[64]; unsigned at = __cvta_generic_to_shared(s + t);
            asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" :: "r"(at), "l"(in + 4 * t), "r"({read}));
            asm volatile("cp.async.wait_all;");"#
        ))
    };
    let known = copy("t < 2 ? 16 - 8 * t : 0");
    assert_eq!([0, 1, 2].map(|thread| touched(&known, "in", thread)), [vec![(0, 16)], vec![(16, 8)], vec![]]);
    assert_eq!((touched(&known, "s", 2), &known["status"]), (vec![(32, 16)], &json!("exact")));
    let open = copy("flags[t] ? 16 : 0");
    let is_certain =
        |array: &str| &list(&open["accesses"]).iter().find(|access| access["array"] == array).unwrap()["certain"];
    assert_eq!(
        [is_certain("in"), is_certain("s"), &open["status"]],
        [&json!(false), &json!(true), &json!("data-dependent")]
    );
}

#[test]
fn lanes_give_the_rows_of_matrices() {
    let trace = exact(
        r#"__shared__ __align__(16) half s[64][64]; unsigned at = __cvta_generic_to_shared(s[t]), a, b;
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(at));
        asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0+16], {%1};" :: "r"(at), "r"(a));"#,
    );
    assert_eq!([39, 40, 48].map(|thread| touched(&trace, "s", thread).len()), [2, 1, 0]);
    assert_eq!(trace["sites"][0]["bank_ways"], 8);
}

#[test]
fn a_bulk_copy_is_awaited_at_a_barrier_in_memory() {
    let trace = exact(
        r#"__shared__ float s[64]; __shared__ long full;
        unsigned to = __cvta_generic_to_shared(s), bar = __cvta_generic_to_shared(&full);
        if (t == 0) asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 256;"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], 256, [%0];" :: "r"(bar), "r"(to), "l"(in));
        asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], 0; @!p bra AGAIN; }" :: "r"(bar));
        out[t] = s[t];"#,
    );
    assert_eq!((touched(&trace, "in", 0), &trace["sites"][0]["collective"]), (vec![(0, 256)], &json!(true)));
}

#[test]
fn what_is_not_in_the_table_is_a_gap() {
    partial(r#"asm volatile("frobnicate.b32;");"#, "`frobnicate.b32`");
    partial(r#"asm volatile("st.async.weak.b32 [%0], 1;" :: "l"(flags));"#, "`st.async.weak.b32`");
    partial(r#"asm volatile("st.global.u32 [table], 1;");"#, "operands");
    partial(r#"asm volatile("@elsewhere st.global.u32 [%0], 1;" :: "l"(flags));"#, "predicate");
    partial(r#"asm volatile("AGAIN: bra AGAIN;");"#, "branch");
    partial(r#"asm volatile("st.global.u32 [%0, 1;" :: "l"(flags));"#, "could not be read");
    partial(r#"asm("add.sat.s32 %0, %0, 1;" : "+r"(t));"#, "`add.sat.s32` is not computed");
    partial(r#"asm("mov.u32 %0, %%warpid;" : "=r"(t));"#, "`%warpid`");
    exact(r#"float v = in[t]; asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(v)); asm volatile("" : "+r"(t)); out[t] = v;"#);
}
