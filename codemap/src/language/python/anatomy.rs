use foldhash::HashMap;

use super::{assignment, decorators, undecorated};
use crate::anatomy::{Anatomy, List, ListKind, Role, StatementKind};
use crate::language::syntax::{Node, Syntax};

pub fn of(text: &str, syntax: &Syntax<'_>) -> Anatomy {
    let (mut anatomy, mut roles) = (Anatomy::default(), HashMap::default());
    for statement in syntax.root().parts() {
        let exported =
            assignment(statement).filter(|it| it.field("left").is_some_and(|left| left.text() == "__all__"));
        let kind = match (statement.kind(), exported.and_then(|it| it.field("right"))) {
            ("import_statement" | "import_from_statement" | "future_import_statement", _) => {
                import(&mut anatomy, text, statement);
                StatementKind::Import
            }
            (_, Some(names)) if matches!(names.kind(), "list" | "tuple") => {
                // These strings are names, and go wrong if a rename leaves them.
                roles.extend(
                    names
                        .descendants()
                        .filter(|it| it.kind() == "string_content")
                        .map(|it| (it.start(), Role::Name)),
                );
                let items: Vec<_> = names.parts().map(Node::range).collect();
                let (key, range, is_open) = ("__all__".into(), statement.range(), !items.is_empty());
                anatomy.lists.push(List { key, kind: ListKind::Imports, range, items, is_open });
                StatementKind::Import
            }
            _ => declared(statement).map_or(StatementKind::Other, |name| {
                anatomy.name(name);
                StatementKind::Declaration
            }),
        };
        anatomy.statement(statement.range(), kind);
    }

    for node in syntax.root().descendants() {
        let mut mark =
            |node: Node<'_, '_>, role| roles.extend(node.descendants().map(|part| (part.start(), role)));
        match node.kind() {
            "class_definition" => {
                let members = node.field("body").into_iter().flat_map(Node::parts);
                anatomy.siblings(members.clone().filter_map(declared), |name| {
                    format!("{name} in {}", node.name())
                });
                members.filter_map(name_of).for_each(|name| mark(name, Role::Key));
            }
            "keyword_argument" => node.fields("name").for_each(|name| mark(name, Role::Key)),
            // Callers can name a parameter, so throughout its function it is a key.
            "function_definition" => {
                let parameters = node
                    .fields("parameters")
                    .flat_map(Node::parts)
                    .map(|it| it.parts().next().unwrap_or(it).text());
                let parameters: Vec<_> = parameters.collect();
                let inside = node.parts().filter(|part| part.place() != "name").flat_map(Node::descendants);
                inside
                    .filter(|it| {
                        it.kind() == "identifier"
                            && it.place().ne("attribute")
                            && parameters.contains(&it.text())
                    })
                    .for_each(|it| mark(it, Role::Key));
            }
            "type" => {
                let quoted = node
                    .descendants()
                    .filter(|it| it.kind() == "string_content" && !node.text().contains("Literal"));
                quoted.for_each(|name| mark(name, Role::Name));
            }
            "dictionary" => {
                let keys = node.parts().filter_map(|pair| Some(pair.field("key")?.text().replace('"', "'")));
                anatomy.siblings(keys, |key| format!("{key} in a dictionary"));
            }
            "assignment" => node
                .field("left")
                .and_then(|left| left.field("attribute"))
                .into_iter()
                .for_each(|it| mark(it, Role::Key)),
            "import_from_statement" => {
                node.fields("module_name").for_each(|module| mark(module, Role::Module))
            }
            "import_statement" => {
                node.fields("name").for_each(|it| mark(it.field("name").unwrap_or(it), Role::Module))
            }
            _ => {}
        }
    }
    anatomy.tokens = syntax.tokens(|node, _| {
        let marked = roles.get(&node.start()).copied();
        match node.kind() {
            "identifier" => marked.or(Some(Role::Name)),
            "string_content" => marked.or(Some(Role::Other)),
            "." => marked,
            "format_specifier" if node.parts().next().is_none() => Some(Role::Other),

            _ => None,
        }
    });
    anatomy
}

fn import(anatomy: &mut Anatomy, text: &str, statement: Node<'_, '_>) {
    let items: Vec<_> = statement.fields("name").map(Node::range).collect();
    let from_names = statement.fields("name").filter(|_| statement.field("module_name").is_some());
    from_names.for_each(|item| anatomy.name(item.field("alias").unwrap_or(item).text()));
    match statement.field("module_name").map(Node::text) {
        Some(module) if !items.is_empty() => {
            anatomy.import(text, module.into(), statement.range(), items, true)
        }
        _ => anatomy.import(text, format!("`{}`", statement.text()), statement.range(), Vec::new(), false),
    }
}

fn name_of<'s, 't>(statement: Node<'s, 't>) -> Option<Node<'s, 't>> {
    match assignment(statement) {
        Some(assignment) => assignment.field("left").filter(|left| left.kind() == "identifier"),
        None if undecorated(statement).kind().ends_with("_definition") => {
            undecorated(statement).field("name")
        }
        None => None,
    }
}

/// The name that a statement declares, unless it is of a kind that is meant to stand several times.
fn declared(statement: Node<'_, '_>) -> Option<String> {
    let repeats =
        |name: &str| [".setter", ".deleter", ".register", "overload"].iter().any(|it| name.ends_with(it));
    let name = name_of(statement)?.text();
    (name != "_" && !decorators(statement).any(repeats)).then(|| name.to_owned())
}
