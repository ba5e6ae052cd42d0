//! A pipeline's figure and its arrows, and what a page shows of it.

use crate::driver::{Tree, list};
use crate::pipelines::{steps, tree};

#[test]
fn the_figure_joins_writers_to_readers_and_tabulates_a_dispatch() {
    let tree = tree(
        "void f(float* x, float* y, int m, cudaStream_t side, cudaEvent_t done) {
            switch (m) { case 1: t<1><<<1, 32>>>(x); break; case 2: t<2><<<1, 64>>>(x); break; default: t<4><<<1, 128>>>(x); }
            cudaEventRecord(done); cudaStreamWaitEvent(side, done);
            a<<<1, 32, 0, side>>>(x, y);
        }",
    );
    tree.ok("diagram f -o f.svg");
    let figure = tree.read("f.svg");
    for words in ["m == 2 → &lt;2&gt;, block 64", "An arrow leads from a write", "default stream", "wait done"] {
        assert!(figure.contains(words), "{words}");
    }
    let events = &tree.json("pipeline f --format json")["events"];
    assert_eq!((&events[1]["stream"], &events[1]["after_steps"]), (&"side".into(), &3.into()));
}

#[test]
fn a_kernels_page_has_one_table_for_a_dispatch() {
    let cases: String = [1, 2, 4].map(|n| format!("case {n}: t<{n}><<<m, {n} * 32>>>(x); break;")).concat();
    let tree = tree(&format!(
        "void f(float* x, int m) {{ switch (m) {{ {cases} }} }} void g(float* y) {{ t<8><<<1, 1>>>(y); }}"
    ));
    tree.ok("build -o site");
    let page = scraper::Html::parse_document(&tree.read("site/kernel/a.cu/t.html"));
    let texts = |selector| {
        page.select(&scraper::Selector::parse(selector).unwrap())
            .map(|it| it.text().collect::<String>())
            .collect::<Vec<_>>()
    };
    assert_eq!(texts(".launch").len(), 2);
    assert_eq!(texts(".launch th")[..3], ["only if", "template", "block"]);
    assert_eq!(texts(".launch tr:last-child code"), ["m == 4", "4", "4 * 32"]);
}

#[test]
fn a_page_lists_the_steps_that_its_figure_folds() {
    let tree = tree(&format!(
        "void many(float* x) {{ {} }} void f(float* x) {{ many(x); many(x); }}",
        "b<<<1, 1>>>(x);".repeat(20)
    ));
    tree.ok("build -o site");
    assert!(tree.read("site/fn/a.cu/f.pipeline.svg").contains("20 steps: b"));
    assert_eq!(tree.texts("fn/a.cu/f.html", ".steps .step").len(), 40);
    let unfolded = self::tree("void two(float* x) { step(x, x); b<<<1, 1>>>(x); } void f(float* x) { two(x); }");
    unfolded.ok("build -o site");
    let page = unfolded.read("site/fn/a.cu/f.html");
    assert!(page.split_once("</figure>").unwrap().0.contains(">two</text></a>"), "the frame names its callee");
    assert_eq!(tree.texts("fn/a.cu/many.html", ".steps > *").len(), 13, "a long run of steps is cut after a dozen");
    assert_eq!(tree.texts("fn/a.cu/many.html", ".steps .step").len(), 20);
}

#[test]
fn a_page_leaves_a_heavy_callee_to_its_own_page() {
    let tree = tree(&format!(
        "void heavy(float* x, int* done) {{ {} *done = 1; }}
         void f(float* x, float* y) {{ int done = 0; step(x, y); heavy(y, &done); heavy(y, &done); if (done) step(y, x); }}
         void clear(float* x) {{ cudaMemset(x, 0, 4); }} void twice(float* x) {{ clear(x); clear(x); }}",
        "b<<<1, 1>>>(x);".repeat(70)
    ));
    tree.ok("build -o site");
    let figure = tree.read("site/fn/a.cu/f.pipeline.svg");
    assert!(figure.contains("2 launches and 2 calls with more steps") && figure.contains("if done"), "{figure}");
    assert!(!figure.contains("An arrow leads"));
    assert!(tree.read("site/fn/a.cu/heavy.pipeline.svg").contains("70 launches"));
    assert!(!tree.path("site/fn/a.cu/twice.pipeline.svg").exists());
    assert_eq!(list(&tree.json("pipeline f --format json")["steps"]).len(), 142);
}

#[test]
fn a_dispatch_may_end_inside_a_callee() {
    let tree = tree(
        "void rest(float* p) { t<3><<<1, 32>>>(p); a<<<1, 32>>>(p, p); b<<<1, 32>>>(p); }
        void f(float* p, int n) { if (n == 1) t<1><<<1, 32>>>(p); else if (n == 2) t<2><<<1, 32>>>(p); else rest(p); }",
    );
    tree.ok("diagram f -o f.svg");
    assert!(tree.read("f.svg").contains("5 launches"));
}

#[test]
fn a_callee_that_only_copies_stays_folded_and_keeps_its_arrows() {
    let tree = tree(
        "void load(float* to, float* from) { cudaMemset(to, 0, 8); cudaMemcpy(to, from, 4, kind); }
        void run(float* host) { float* own; cudaMalloc(&own, 8); load(own, host); b<<<1, 1>>>(own); }
        void f(float* x) { run(x); }",
    );
    tree.ok("diagram f -o f.svg");
    let figure = tree.read("f.svg");
    assert!(figure.contains("2 steps: cudaMemset, cudaMemcpy") && figure.contains("An arrow leads"), "{figure}");
}

#[test]
fn a_figure_with_long_words_fits_a_page() {
    let long = "with_a_name_that_goes_on_".repeat(3);
    let buffers = || (0..20).map(|n| format!("all.{long}{n}"));
    let writes: String = buffers().map(|buffer| format!("t<1><<<1, 1>>>({buffer});")).collect();
    let reads: String = buffers().map(|buffer| format!("b<<<1, 1>>>({buffer});")).collect();
    let tree = tree(&format!("void f(Buffers all) {{ if ({long}1 || {long}2) {{ {writes} {reads} }} }}"));
    tree.ok("build -o site");
    let page = tree.read("site/fn/a.cu/f.html");
    assert!(page.contains("<figure id=\"pipeline-view\">") && page.contains("goes_on_19</text>"), "{page}");
}

fn has_arrow(body: &str) -> bool {
    let tree = tree(&format!("void f(float** all, float* x, float* y, int m) {{ {body} }}"));
    tree.ok("diagram f -o f.svg");
    tree.read("f.svg").contains("An arrow leads")
}

#[test]
fn a_write_that_may_go_elsewhere_hides_no_earlier_one() {
    let arrows = |first: &str| {
        let tree = tree(&format!(
            "void f(float* x, float* y, float* z, float* w, int m) {{ t<1><<<1, 1>>>({first}); t<2><<<1, 1>>>(m ? x : y); step(m ? y : x, z); }}"
        ));
        tree.ok("diagram f -o f.svg");
        // Each end of a wire is a level line.
        let figure = tree.read("f.svg");
        figure
            .lines()
            .filter(|line| line.contains("fill=\"none\""))
            .map(|line| line.matches('H').count())
            .sum::<usize>()
    };
    assert_eq!(arrows("x"), arrows("w") + 1);
}

#[test]
fn an_element_is_picked_by_the_value_of_its_index() {
    let clear = "cudaMemset(all[m], 0, 4);";
    assert!(has_arrow(&format!("{clear} step(all[m], y);")));
    assert!(!has_arrow(&format!("{clear} m++; step(all[m], y);")));
    assert!(!has_arrow(&format!("{clear} while (m > 0) m--; step(all[m], y);")));
    assert!(has_arrow("for (int i = 0; i < m; i++) step(x, all[i]); for (int i = 0; i < m; i++) step(all[i], y);"));
    let known = "void pass(float** all, int i) { step(all[i], *(all + (i + 1))); } void f(float** p) { pass(p, 0); pass(p, 1); }";
    assert_eq!(steps(known, ""), ["a p[0]>p[1]", "a p[1]>p[2]"]);
    let address = "struct Row { float* p; }; void g(Row* rows, int i) { step(rows[i].p, rows->p); }
        void f(int m) { std::vector<Row> all(m); g(&all[0], m); }";
    assert_eq!(steps(address, ""), ["a all[i].p>all[0].p"]);
}

#[test]
fn a_pipeline_is_the_same_whatever_its_neighbour_has_followed() {
    let layer =
        |at| format!("struct Layer{at} : Layer {{ void run(float* x) override {{ scale<<<1, 32>>>(x); }} }};\n");
    let shared = format!(
        "__global__ void scale(float* x) {{ x[threadIdx.x] *= 2; }}
         struct Layer {{ virtual void run(float* x) = 0; }};
         {}
         void forward(Layer* layer, float* x) {{ layer->run(x); not C++ at all; }}\n",
        (0..9).map(layer).collect::<String>()
    );
    let functions = [
        ("known", "void known(float* x) { Layer3 layer; scale<<<1, 32>>>(x); forward(&layer, x); }\n"),
        ("unknown", "void unknown(Layer* layer, float* x) { scale<<<1, 32>>>(x); forward(layer, x); }\n"),
        ("again", "void again(Layer* layer, float* x) { forward(layer, x); scale<<<1, 32>>>(x); }\n"),
    ];
    let figure = |code: &str, name: &str| {
        let tree = Tree::of(&format!("{shared}{code}"));
        tree.ok("build -o site");
        tree.read(&format!("site/fn/a.cu/{name}.pipeline.svg"))
    };
    let all = functions.map(|(_, code)| code).concat();
    for (name, code) in functions {
        let alone = figure(code, name);
        assert!(alone.contains("could not be read"), "{alone}");
        assert_eq!(figure(&all, name), alone, "{name}");
    }
}
