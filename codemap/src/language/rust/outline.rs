use super::{implemented, items};
use crate::language::syntax::{Node, Syntax};
use crate::outline::{Arity, Builder, Call, Outline, Reach, Route, Signature, UseKind};

const PRELUDE: &str = "AsMut AsRef Box Clone Copy Default Drop Eq Err Fn FnMut FnOnce From FromIterator Future Into \
    IntoIterator Iterator None Ok Option Ord PartialEq PartialOrd Result Self Send Sized Some String Sync ToOwned \
    ToString TryFrom TryInto Vec align_of alloc core drop size_of size_of_val std";
/// Attributes and derives that are known to declare no further names.
const PLAIN: &str = "allow cfg cold deny deprecated doc expect ignore inline macro_use must_use no_mangle \
    non_exhaustive path repr serde should_panic test track_caller warn Clone Copy Debug Default Deserialize Eq Error \
    Hash Ord PartialEq PartialOrd Serialize";

pub fn of<'t>(text: &'t str, syntax: &Syntax<'t>) -> Outline {
    let mut walk = Walk { builder: Builder::new(text, syntax.comments.clone()), has_tests: false };
    walk.builder.keeps_modules_apart = true;
    walk.module(syntax.root());
    let outline = walk.builder.finish(|name| PRELUDE.split(' ').any(|known| known == name));
    Outline { flaw: syntax.flaw.clone(), has_tests: walk.has_tests, ..outline }
}

struct Walk<'t> {
    builder: Builder<'t>,
    has_tests: bool,
}

impl<'t> Walk<'t> {
    fn module(&mut self, body: Node<'_, 't>) {
        for (item, attributes) in items(body) {
            let reach = match item.child("visibility_modifier").map(Node::text) {
                None | Some("pub(self)") => Reach::Private,
                Some("pub") => Reach::Public,
                Some(_) => Reach::Crate,
            };
            self.has_tests |= attributes
                .iter()
                .any(|it| it.parts().next().is_some_and(|name| name.text().ends_with("test")));
            if !attributes.iter().all(|attribute| is_plain(*attribute)) {
                self.builder.doubt_always();
            }
            match item.kind() {
                "use_declaration" => self.imports(item, Some(reach)),
                "extern_crate_declaration" => {
                    let route = if item.name() == "self" {
                        self.start("crate")
                    } else {
                        Route::source(&format!("::{}", item.name()))
                    };
                    self.builder.alias(item.field("alias").map_or(item.name(), Node::text), reach, route);
                }
                "mod_item" => self.submodule(item, reach, &attributes),
                "foreign_mod_item" => item.fields("body").for_each(|body| self.module(body)),
                _ => {
                    self.item(item, reach);
                    self.framed(item);
                }
            }
        }
    }

    fn submodule(&mut self, item: Node<'_, 't>, reach: Reach, attributes: &[Node<'_, 't>]) {
        let (outer, name) = (self.builder.scope().to_owned(), item.name());
        let path = format!("{outer}{}/", name.trim_start_matches("r#"));
        let Some(body) = item.field("body") else {
            let moved =
                attributes.iter().find(|it| it.text().starts_with("path") || it.text().contains(", path"));
            let source = match moved.and_then(|attribute| attribute.text().rsplit('"').nth(1)) {
                Some(file) => format!("path {outer}{file}"),
                None => format!("mod {}", path.trim_end_matches('/')),
            };
            self.builder.reach(Route::source(&source), UseKind::Inclusion, item.start(), None);
            return self.builder.alias(name, reach, Route::source(&source));
        };
        self.builder.alias(name, reach, Route::scope(&path));
        self.builder.switch_to(&path);
        self.module(body);
        self.builder.switch_to(&outer);
    }

    fn item(&mut self, item: Node<'_, 't>, reach: Reach) {
        let members = item.field("body").into_iter().flat_map(items).map(|(member, _)| member);
        let members = members.filter(|member| !member.name().is_empty());
        let mut signature = Signature::default();
        match item.kind() {
            "macro_invocation" | "expression_statement" => return self.builder.doubt(item.range()),
            "impl_item" => {
                for member in members.filter(|_| item.field("trait").is_none()) {
                    let digest = self.head(member);
                    self.builder.member(implemented(item), member.name(), digest);
                }
                return;
            }
            "macro_definition" => {
                return self.builder.declare(
                    item.name(),
                    Reach::Public,
                    Signature { ends_paths: true, ..signature },
                );
            }
            "function_item" | "function_signature_item" | "const_item" | "static_item" => {
                let parameters =
                    item.field("parameters").filter(|list| list.parts().all(|it| it.kind() == "parameter"));
                let names = |list: Node<'_, 't>| {
                    list.parts().map(|it| it.field("pattern").map_or("_", Node::text)).collect::<Vec<_>>()
                };
                signature.arities.extend(
                    parameters.map(names).map(|names| Arity::new(names.iter().copied(), names.len(), false)),
                );
                signature.ends_paths = true;
            }
            "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item" => {
                signature.members = members.map(|member| (member.name().into(), self.head(member))).collect();
            }
            _ => return,
        }
        signature.head = self.head(item);
        self.builder.declare(item.name(), reach, signature);
    }

    fn head(&mut self, item: Node<'_, 't>) -> u64 {
        let is_body_told =
            item.kind() == "enum_variant" || item.child("ordered_field_declaration_list").is_some();
        let range = item.head(if is_body_told || item.field("value").is_some() { "value" } else { "body" });
        let modifiers = item.child("function_modifiers").map_or(0, |it| self.builder.digest(it.range()));
        self.builder.digest(range) ^ modifiers
    }

    /// Without a `reach`, they are local to a function.
    fn imports(&mut self, declaration: Node<'_, 't>, reach: Option<Reach>) {
        let mut pending = Vec::from_iter(declaration.field("argument").map(|tree| (Vec::new(), tree)));
        while let Some((mut names, tree)) = pending.pop() {
            let path = match tree.kind() {
                "use_list" => None,
                "use_wildcard" => tree.parts().next(),
                "scoped_use_list" | "use_as_clause" => tree.field("path"),
                _ => Some(tree),
            };
            names.extend(path.and_then(|path| segments(path, &mut |_| ())).into_iter().flatten());
            if let Some(list) = tree.field("list").or((tree.kind() == "use_list").then_some(tree)) {
                pending.extend(list.parts().map(|part| (names.clone(), part)));
                continue;
            }
            if names.len() > 1 {
                names.pop_if(|last| *last == "self");
            }
            let Some(last) = names.last().copied() else { continue };
            let (route, name) = (self.route(&names), tree.field("alias").map_or(last, Node::text));
            match reach {
                Some(_) => self.builder.import(route.clone(), tree.start()),
                None => self.qualified(&names, UseKind::Import, tree.start(), None),
            }
            match (reach, tree.kind()) {
                (Some(reach), "use_wildcard") => self.builder.glob(route, reach),
                (Some(reach), _) => self.builder.alias(name, reach, route),
                (None, "use_wildcard") => {}
                (None, _) if names.len() > 1 => self.builder.local_alias(name, route),
                (None, _) => self.builder.local(name),
            }
        }
    }

    fn route(&self, names: &[&str]) -> Route {
        let supers = names.iter().take_while(|name| **name == "super").count();
        let (start, rest) = match names {
            ["", name, rest @ ..] => (Route::source(&format!("::{name}")), rest),
            [first @ ("crate" | "self"), rest @ ..] => (self.start(first), rest),
            _ => {
                let inline: Vec<_> = self.builder.scope().split_inclusive('/').collect();
                let start = match inline.len().checked_sub(supers) {
                    Some(kept) => Route::scope(&inline[..kept].concat()),
                    None => Route::source(&vec!["super"; supers - inline.len()].join("::")),
                };
                (start, &names[supers..])
            }
        };
        rest.iter().fold(start, |route, name| route.then(name))
    }

    fn start(&self, keyword: &str) -> Route {
        if keyword == "self" { Route::scope(self.builder.scope()) } else { Route::source(keyword) }
    }

    fn qualified(&mut self, names: &[&'t str], kind: UseKind, at: usize, call: Option<Call>) {
        match names {
            [] | ["self"] => {}
            ["" | "crate" | "self" | "super", ..] => self.builder.reach(self.route(names), kind, at, call),
            [root, rest @ ..] => self.builder.mention(root, rest.to_vec(), kind, at, call),
        }
    }

    fn framed(&mut self, item: Node<'_, 't>) {
        let frame = self.builder.enter();
        item.parts().filter(|part| part.place() != "name").for_each(|part| self.node(part));
        self.builder.leave(frame);
    }

    fn node(&mut self, node: Node<'_, 't>) {
        if node.place() == "pattern" || node.kind() == "closure_parameters" {
            let names = node
                .descendants()
                .filter(|it| matches!(it.kind(), "identifier" | "shorthand_field_identifier"));
            let guard = node.field("condition").map_or(usize::MAX, Node::start);
            let names = names.filter(|name| name.start() < guard).map(Node::text);
            names
                .filter(|name| !name.starts_with(char::is_uppercase))
                .for_each(|name| self.builder.local(name));
        }
        match node.kind() {
            "identifier" | "type_identifier" | "scoped_identifier" | "scoped_type_identifier" => {
                self.path(node, None)
            }
            "call_expression" => {
                let (function, arguments) = (node.field("function"), node.field("arguments"));
                let counted = arguments.filter(|list| list.child("attribute_item").is_none());
                function
                    .into_iter()
                    .for_each(|it| self.path(it, counted.map(|list| Call::with(list.parts().count()))));
                arguments.into_iter().for_each(|arguments| self.node(arguments));
            }
            "macro_invocation" => node.child("token_tree").into_iter().for_each(|tokens| self.guess(tokens)),
            "use_declaration" => self.imports(node, None),
            // In `let a = a()`, the call is not yet of the variable.
            "let_declaration"
                if let Some(name) = node.field("pattern").filter(|it| it.kind() == "identifier") =>
            {
                self.builder.local_from(name.text(), node.end());
                node.parts().filter(|part| part.place() != "pattern").for_each(|part| self.node(part));
            }
            "attribute_item"
            | "inner_attribute_item"
            | "lifetime"
            | "label"
            | "visibility_modifier"
            | "macro_rule"
            | "mod_item" => {}
            "block" => {
                let names = node.parts().filter(|part| part.kind().ends_with("_item")).map(Node::name);
                names.for_each(|name| self.builder.local(name));
                node.parts().for_each(|part| self.node(part));
            }
            "function_item" | "function_signature_item" => self.framed(node),
            kind => {
                if matches!(kind, "type_parameter" | "const_parameter") {
                    self.builder.local(node.name());
                }
                let is_use = |part: &Node<'_, 't>| part.place() != "name" || kind == "struct_expression";
                node.parts().filter(is_use).for_each(|part| self.node(part));
            }
        }
    }

    fn path(&mut self, node: Node<'_, 't>, call: Option<Call>) {
        match node.kind() {
            "generic_function" => {
                node.fields("type_arguments").for_each(|types| self.node(types));
                node.field("function").into_iter().for_each(|function| self.path(function, call.clone()));
            }
            kind if kind.ends_with("identifier") => {
                let names = segments(node, &mut |inner| self.node(inner)).unwrap_or_default();
                self.qualified(&names, UseKind::Mention, node.start(), call);
            }
            _ => self.node(node),
        }
    }

    /// Finds what look like paths and calls among the arguments of a macro.
    fn guess(&mut self, tree: Node<'_, 't>) {
        let is_name = |node: &Node<'_, 't>| matches!(node.kind(), "identifier" | "crate" | "super" | "self");
        let (mut tokens, mut before) = (tree.children().peekable(), "");
        while let Some(token) = tokens.next() {
            if token.kind() == "token_tree" {
                self.guess(token);
            } else if is_name(&token)
                && matches!(before, "let" | "mut" | "for" | "|" | "fn" | "struct" | "const")
            {
                self.builder.local(token.text());
            } else if is_name(&token) && !matches!(before, "." | "::" | "'" | "$") {
                let mut names = vec![token.text()];
                while tokens.next_if(|next| next.kind() == "::").is_some() {
                    names.extend(tokens.next_if(is_name).map(Node::text));
                }
                let next = tokens.peek().copied();
                if next.is_none_or(|next| !matches!(next.kind(), ":" | "=" | "!")) {
                    self.qualified(&names, UseKind::Guess, token.start(), next.and_then(guessed_call));
                }
            }
            before = token.kind();
        }
    }
}

/// The names of a path, the first of them empty if it starts with `::`. One that starts with a type is
/// no such path, and that type goes to `other`.
fn segments<'s, 't>(mut node: Node<'s, 't>, other: &mut dyn FnMut(Node<'s, 't>)) -> Option<Vec<&'t str>> {
    let mut names = Vec::new();
    while node.kind().starts_with("scoped_") {
        names.push(node.name());
        let Some(path) = node.field("path") else {
            return Some([""].into_iter().chain(names.into_iter().rev()).collect());
        };
        node = path;
    }
    if node.parts().next().is_some() {
        other(node);
        return None;
    }
    Some([node.text()].into_iter().chain(names.into_iter().rev()).collect())
}

/// Commas in closures and generics would spoil the count.
fn guessed_call(arguments: Node<'_, '_>) -> Option<Call> {
    let kinds: Vec<_> = arguments.children().map(Node::kind).collect();
    let ["(", inner @ .., ")"] = &kinds[..] else { return None };
    let count = inner.split(|kind| *kind == ",").filter(|argument| !argument.is_empty()).count();
    inner.iter().all(|kind| !matches!(*kind, "|" | "<" | "#" | "$" | "..")).then(|| Call::with(count))
}

fn is_plain(attribute: Node<'_, '_>) -> bool {
    let is_known = |name: Node<'_, '_>| PLAIN.split(' ').any(|known| known == name.text());
    match attribute.parts().next() {
        Some(name) if name.text() == "derive" => {
            attribute.fields("arguments").flat_map(Node::parts).all(is_known)
        }
        name => name.is_some_and(is_known),
    }
}
