use super::{declared, specs};
use crate::anatomy::{Anatomy, Role, StatementKind, words};
use crate::language::syntax::{Node, Syntax};

pub fn of(text: &str, syntax: &Syntax<'_>) -> Anatomy {
    let mut anatomy = Anatomy::default();
    for statement in syntax.root().parts() {
        let specs = specs(statement);
        if statement.kind() == "import_declaration" {
            let is_grouped = statement.child("import_spec_list").is_some();
            for spec in specs {
                let whole = if is_grouped { spec } else { statement };
                anatomy.import(text, words(spec.text()), whole.range(), Vec::new(), false);
                if spec.name() == "_" {
                    anatomy.statement(spec.range(), StatementKind::Other);
                }
            }
            continue;
        }
        specs.iter().copied().flat_map(declared).for_each(|name| anatomy.name(name));
        // In a group of constants, a new one can renumber those after it.
        if statement.kind() == "package_clause"
            || statement.name() == "init"
            || statement.text().contains("iota")
        {
            let kind = if statement.kind() == "const_declaration" {
                StatementKind::Declaration
            } else {
                StatementKind::Other
            };
            anatomy.statement(statement.range(), kind);
        } else {
            specs.iter().for_each(|spec| anatomy.statement(spec.range(), StatementKind::Declaration));
        }
    }
    for node in syntax.root().descendants() {
        match node.kind() {
            "field_declaration_list" | "interface_type" => {
                let names = node.parts().flat_map(|member| member.fields("name")).map(Node::text);
                anatomy.siblings(names.filter(|name| *name != "_").map(String::from), |name| {
                    format!("the member {name}")
                });
            }
            "literal_value" => {
                let keys = node.parts().filter_map(|element| Some(element.field("key")?.text().to_owned()));
                anatomy.siblings(keys, |key| format!("{key} in a literal"));
            }
            _ => {}
        }
    }
    let fields = syntax
        .root()
        .descendants()
        .filter(|node| node.kind() == "keyed_element")
        .filter_map(|it| it.field("key"));
    let fields: foldhash::HashSet<_> = fields.map(Node::range).collect();
    anatomy.tokens = syntax.tokens(|node, parent| match node.kind() {
        _ if matches!(parent.kind(), "import_spec" | "package_clause") && node.place() != "name" => {
            Some(Role::Module)
        }
        "field_identifier" if node.place() == "name" => Some(Role::Key),
        "identifier" if fields.contains(&node.range()) => Some(Role::Key),
        kind if kind.ends_with("identifier") => Some(Role::Name),
        kind if kind.ends_with("string_literal") => Some(Role::Other),
        _ => None,
    });
    anatomy
}
