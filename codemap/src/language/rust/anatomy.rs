use super::{implemented, items};
use crate::anatomy::{Anatomy, Role, StatementKind, Token, words};
use crate::language::syntax::{Node, Syntax};

pub fn of(text: &str, syntax: &Syntax<'_>) -> Anatomy {
    let (mut anatomy, mut keys) = (Anatomy::default(), foldhash::HashSet::default());
    module(&mut anatomy, text, syntax.root(), "");
    for (item, attributes) in items(syntax.root()) {
        let kind = match item.kind() {
            "use_declaration" if attributes.is_empty() => StatementKind::Import,
            "macro_invocation" | "expression_statement" | "inner_attribute_item" => StatementKind::Other,
            _ => StatementKind::Declaration,
        };
        anatomy.statement(attributes.first().unwrap_or(&item).start()..item.end(), kind);
    }
    for node in syntax.root().descendants() {
        let members = node.field("body").into_iter().flat_map(items);
        match node.kind() {
            "struct_item" | "enum_item" | "struct_expression" | "trait_item" | "impl_item" => {
                let owner = if node.kind() == "impl_item" { implemented(node) } else { node.name() };
                let named: Vec<_> = members
                    .filter_map(|(it, attributes)| {
                        Some((it.field("name").or(it.field("field"))?, attributes))
                    })
                    .collect();
                keys.extend(
                    named.iter().filter(|_| node.kind() != "struct_expression").map(|(name, _)| name.start()),
                );
                let names = named
                    .iter()
                    .map(|(name, attributes)| format!("{}{}", name.text(), condition(attributes)));
                anatomy.siblings(names, |name| format!("{name} in {owner}"));
            }
            _ => {}
        }
    }

    let formats = formats(syntax.root());
    let tokens = syntax.tokens(|node, parent| match node.kind() {
        "identifier" if parent.kind() == "mod_item" && parent.field("body").is_none() => Some(Role::Module),
        "identifier" if parent.kind() == "shorthand_field_initializer" => Some(Role::Shorthand),
        "shorthand_field_identifier" => Some(Role::Shorthand),
        "field_identifier" if parent.kind() != "field_expression" => Some(Role::Key),
        kind if kind.ends_with("identifier") && !kind.starts_with("scoped") => {
            Some(if keys.contains(&node.start()) { Role::Key } else { Role::Name })
        }
        "string_literal" | "raw_string_literal" | "char_literal" | "lifetime" => Some(Role::Other),
        _ => None,
    });
    for token in tokens {
        if formats.contains(&token.range) {
            captures(&mut anatomy.tokens, text, token.range);
        } else {
            anatomy.tokens.push(token);
        }
    }
    anatomy
}

/// The strings that are given to macros which format them.
fn formats(root: Node<'_, '_>) -> foldhash::HashSet<std::ops::Range<usize>> {
    const SIGNS: &str = "anyhow assert bail debug ensure error format info panic print todo trace unimplemented unreachable warn write";
    let calls = root.descendants().filter(|node| matches!(node.kind(), "macro_invocation" | "token_tree"));
    let calls = calls.flat_map(|node| node.parts().zip(node.parts().skip(1))).filter(|(name, arguments)| {
        name.kind().ends_with("identifier")
            && arguments.kind() == "token_tree"
            && SIGNS.split(' ').any(|sign| name.text().contains(sign))
    });
    calls
        .flat_map(|(_, arguments)| arguments.parts())
        .filter(|part| part.kind().ends_with("string_literal"))
        .map(Node::range)
        .collect()
}

/// Splits such a string around each `{name}`, which is a use of that name.
fn captures(tokens: &mut Vec<Token>, text: &str, range: std::ops::Range<usize>) {
    let mut rest = range.start;
    for (brace, _) in text[range.clone()].match_indices('{') {
        let start = range.start + brace + 1;
        let after = text[start..range.end].trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let end = range.end - after.len();
        if end > start && after.starts_with(['}', ':']) && !text[..start].ends_with("{{") {
            tokens.extend([
                Token { range: rest..start, role: Role::Other },
                Token { range: start..end, role: Role::Name },
            ]);
            rest = end;
        }
    }
    tokens.push(Token { range: rest..range.end, role: Role::Other });
}

/// `place` is the path of the module, as the start of a longer one.
fn module(anatomy: &mut Anatomy, text: &str, body: Node<'_, '_>, place: &str) {
    for (item, attributes) in items(body) {
        let (name, when) = (item.name(), condition(&attributes));
        match item.kind() {
            "use_declaration" => {
                import(anatomy, text, item, &format!("{when}{place}"), attributes.is_empty())
            }
            "impl_item" => {
                let header = words(&text[item.start()..item.field("body").map_or(item.end(), Node::start)]);
                match item.field("trait") {
                    Some(_) => anatomy.key(format!("{place}{header}{when}")),
                    None => {
                        item.field("body").into_iter().flat_map(items).for_each(|(member, attributes)| {
                            if !member.name().is_empty() {
                                anatomy.key(format!(
                                    "{} in {place}{header}{when}{}",
                                    member.name(),
                                    condition(&attributes)
                                ));
                            }
                        })
                    }
                }
            }
            _ if matches!(name, "" | "_") => {}
            "function_item" | "const_item" | "static_item" => {
                anatomy.name(format_args!("{place}{name}{when}"))
            }
            "macro_definition" => anatomy.key(format!("the macro {place}{name}{when}")),
            kind => {
                anatomy.key(format!("the item {place}{name}{when}"));
                if let Some(body) = item.field("body").filter(|_| kind == "mod_item") {
                    module(anatomy, text, body, &format!("{place}{name}{when}::"));
                }
            }
        }
    }
}

fn import(anatomy: &mut Anatomy, text: &str, item: Node<'_, '_>, place: &str, stands_alone: bool) {
    let Some(tree) = item.field("argument") else { return };
    let (items, is_open): (Vec<_>, _) = match tree.field("list") {
        Some(list) => (list.parts().collect(), true),
        None => (Vec::from_iter(tree.field("name")), false),
    };
    for part in
        tree.descendants().filter(|part| part.kind() == "use_list").flat_map(Node::parts).chain([tree])
    {
        let bound = part.field("alias").or(part.field("name")).unwrap_or(part);
        // Types have a name space of their own, and go by their capitals.
        match bound.text() {
            _ if bound.kind() != "identifier" => {}
            "_" => {}
            name if name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase) => {
                anatomy.key(format!("the item {place}{name}"))
            }
            name => anatomy.name(format_args!("{place}{name}")),
        }
    }
    if stands_alone {
        let end = tree.field("path").filter(|_| !items.is_empty()).map_or(tree.end(), Node::end);
        let source = format!("{place}{}", words(&text[item.start()..end]).trim_start_matches("use "));
        anatomy.import(
            text,
            source,
            item.range(),
            items.iter().map(|it| it.range()).collect(),
            is_open && !items.is_empty(),
        );
    }
}

/// An item's `cfg`, since one name may be declared once under each.
fn condition(attributes: &[Node<'_, '_>]) -> String {
    let conditions =
        attributes.iter().map(|attribute| attribute.text()).filter(|text| text.starts_with("cfg("));
    conditions.map(|text| format!(" under {} ", words(text))).collect()
}
