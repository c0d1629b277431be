//! An owner's WASI modules.

use colony::{Caller, Module, ModuleKind};
use githost::{Kind, Overlay};

use crate::support::assert_says;
use crate::support::scenario::Scenario;

/// A command with this body. `$write` prints the `len` bytes at `at`.
fn command(body: &str) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(module
            (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (memory (export "memory") 1)
            (data (i32.const 16) "not on Fridays")
            (func $write (param $at i32) (param $len i32)
                (i32.store (i32.const 0) (local.get $at))
                (i32.store (i32.const 4) (local.get $len))
                (if (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)) (then unreachable)))
            (func (export "_start") {body}))"#
    ))
    .unwrap()
}

fn with_check(body: &str) -> Scenario {
    let colony = Scenario::with_files(&[("src/a.txt", "one\n")]);
    let mut objects = Overlay::new(&());
    let blob = objects.write(Kind::Blob, command(body), None).unwrap();
    let install = |cycle: &mut service::engine::Cycle<'_>| {
        let module =
            Module::new(&Caller::admin(), "custom", ModuleKind::Check, &["src".into()], blob, cycle.now())?;
        cycle.store(objects.into_additions());
        Ok(cycle.record(cycle.colony().install(module)?)?)
    };
    colony.cycle(install).unwrap();
    colony
}

#[test]
fn a_check_passes_a_change_or_returns_it_with_what_it_printed_and_sees_only_its_scope() {
    with_check("").agent("al").writes("src/a.txt", "two\n").land();
    let colony = with_check("(call $write (i32.const 16) (i32.const 14)) (call $exit (i32.const 1))");
    assert_says(
        &colony.agent("al").writes("src/a.txt", "two\n").verdict(),
        &["returned", "custom", "not on Fridays"],
    );
    colony.agent("al").writes("elsewhere.txt", "two\n").land();
}

#[test]
fn a_check_that_gives_no_answer_never_counts_as_a_pass() {
    let cases = [
        ("(loop (br 0))", "100", "ran out of time"),
        (
            "(loop (br_if 0 (i32.ne (memory.grow (i32.const 512)) (i32.const -1)))) unreachable",
            "10000",
            "ran out of memory",
        ),
        ("(loop (call $write (i32.const 0) (i32.const 65536)) (br 0))", "10000", "printed"),
        ("unreachable", "10000", "crashed"),
        ("(call $exit (i32.const 2))", "10000", "exited with 2"),
    ];
    for (body, milliseconds, cause) in cases {
        let colony = with_check(body);
        let verdict = colony
            .set("modules.milliseconds", milliseconds)
            .agent("al")
            .writes("src/a.txt", "two\n")
            .verdict();
        assert_says(&verdict, &["waiting", "custom", cause]);
    }
}
