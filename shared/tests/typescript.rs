//! Keeps the web client's wire types equal to the Rust ones.

use std::collections::BTreeMap;

use berth_shared::methods::{self, Method};
use berth_shared::{Error, frame, limits, workspace};
use ts_rs::{TS, TypeVisitor};

#[derive(Default)]
struct Declarations {
    types: BTreeMap<String, String>,
    methods: String,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if T::output_path().is_none() || self.types.contains_key(&T::ident()) {
            return;
        }
        // Offsets and revisions stay far below 2^53, and JSON has no bigint.
        let declaration = T::decl().replace("bigint", "number");
        let docs = T::docs().unwrap_or_default();
        self.types.insert(T::ident(), format!("{docs}export {declaration}\n"));
        T::visit_dependencies(self);
    }
}

impl methods::Visitor for Declarations {
    fn method<M: Method<Output: TS> + TS>(&mut self) {
        self.visit::<M>();
        self.visit::<M::Output>();
        let (params, result) = (M::name(), <M::Output>::name());
        self.methods += &format!("  \"{}\": {{ params: {params}; result: {result} }};\n", M::NAME);
    }
}

#[test]
fn the_web_clients_wire_types_are_current() {
    let mut all = Declarations::default();
    methods::visit_all(&mut all);
    all.visit::<Error>();
    all.visit::<workspace::Event>();
    all.visit::<methods::RelayGreeting>();
    all.visit::<frame::End>();
    all.visit::<frame::View>();
    let command = "BERTH_REGENERATE=1 cargo test --workspace --test typescript";
    let mut text = format!("// Generated from the Rust wire types by `{command}`.\n\n");
    for (name, value) in [
        ("FRAME_DATA_BYTES", limits::FRAME_DATA_BYTES),
        ("INPUT_WINDOW", limits::INPUT_WINDOW),
        ("MAX_COLS", usize::from(*limits::COLS.end())),
        ("MAX_ROWS", usize::from(*limits::ROWS.end())),
    ] {
        text += &format!("export const {name} = {value};\n");
    }
    text += &format!("\nexport interface Methods {{\n{}}}\n\n", all.methods);
    text += &all.types.into_values().collect::<Vec<_>>().join("\n");

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../web-client/src/generated/protocol.ts");
    if std::env::var_os("BERTH_REGENERATE").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "{path} is stale: run `{command}`");
}
