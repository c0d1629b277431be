use super::{OWN_PACKAGE, declared, receiver, specs};
use crate::language::syntax::{Node, Syntax};
use crate::outline::{Arity, Builder, Call, Outline, Reach, Route, Signature, UseKind};

const PREDECLARED: &str = "_ any append bool byte cap clear close comparable complex complex64 complex128 copy delete \
    error float32 float64 imag int int8 int16 int32 int64 len make max min new panic print println real recover rune \
    string uint uint8 uint16 uint32 uint64 uintptr";

pub fn of<'t>(text: &'t str, syntax: &Syntax<'t>) -> Outline {
    let mut walk = Walk { builder: Builder::new(text, syntax.comments.clone()) };
    walk.builder.glob(Route::source(OWN_PACKAGE), Reach::Private);
    // What it generates may not be committed.
    if text.contains("//go:generate") {
        walk.builder.doubt_always();
    }
    for spec in syntax.root().parts().flat_map(specs) {
        if spec.kind() == "import_spec" {
            walk.import(spec);
        } else {
            walk.declare(spec);
            let frame = walk.builder.enter();
            spec.parts().filter(|part| part.place() != "name").for_each(|part| walk.node(part));
            walk.builder.leave(frame);
        }
    }
    let package = syntax.root().child("package_clause").and_then(|clause| clause.parts().next());
    Outline {
        flaw: syntax.flaw.clone(),
        package: package.map_or("", Node::text).into(),
        is_conditional: text.contains("//go:build") || text.contains("// +build"),
        ..walk.builder.finish(|name| PREDECLARED.split(' ').any(|known| known == name))
    }
}

struct Walk<'t> {
    builder: Builder<'t>,
}

impl<'t> Walk<'t> {
    fn import(&mut self, spec: Node<'_, 't>) {
        let path = spec.field("path").map_or("", Node::text).trim_matches(['"', '`']);
        let is_version =
            |name: &&str| name.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
        let folder = path.rsplit('/').find(|name| !is_version(name)).unwrap_or(path);
        self.builder.import(Route::source(path), spec.start());
        match spec.name() {
            "_" => {}
            "." => self.builder.glob(Route::source(path), Reach::Private),
            "" => self.builder.alias(
                folder.trim_start_matches("go-").split('.').next().unwrap_or(folder),
                Reach::Private,
                Route::source(path),
            ),
            name => self.builder.alias(name, Reach::Private, Route::source(path)),
        }
    }

    fn declare(&mut self, spec: Node<'_, 't>) {
        let mut signature = Signature::default();
        let shape = spec.field("type").filter(|it| matches!(it.kind(), "struct_type" | "interface_type"));
        match (spec.field("parameters"), shape) {
            (Some(parameters), _) => {
                let names = parameters.parts().flat_map(|it| {
                    it.fields("name").map(Node::text).chain(it.name().is_empty().then_some("_"))
                });
                let (names, is_variadic) =
                    (Vec::from_iter(names), parameters.child("variadic_parameter_declaration").is_some());
                signature.arities.push(Arity::new(
                    names.iter().copied(),
                    names.len() - usize::from(is_variadic),
                    is_variadic,
                ));
                signature.head = self.builder.digest(spec.head("body"));
            }
            (_, Some(shape)) => {
                signature.head = self.builder.digest(spec.head("type"));
                for member in shape.child("field_declaration_list").unwrap_or(shape).parts() {
                    let digest = self.builder.digest(member.head("tag"));
                    signature.members.extend(member.fields("name").map(|name| (name.text().into(), digest)));
                }
            }
            _ => signature.head = spec.field("type").map_or(0, |it| self.builder.digest(it.range())),
        }
        if let Some(owner) = receiver(spec) {
            self.builder.member(owner, spec.name(), signature.head);
        }
        declared(spec).iter().for_each(|name| self.builder.declare(name, Reach::Public, signature.clone()));
    }

    fn node(&mut self, node: Node<'_, 't>) {
        match node.kind() {
            "identifier" | "type_identifier" | "selector_expression" | "qualified_type" => {
                self.path(node, None)
            }
            "call_expression" => {
                for part in node.parts() {
                    if part.place() == "function" {
                        self.path(part, node.field("arguments").and_then(call))
                    } else {
                        self.node(part)
                    }
                }
            }
            // A lone name before the colon is more often a field than a variable.
            "keyed_element" => {
                let is_field =
                    |part: &Node<'_, 't>| part.place() == "key" && part.child("identifier").is_some();
                node.parts().filter(|part| !is_field(part)).for_each(|part| self.node(part));
            }
            kind => {
                let declares_left = node.child(":=").is_some();
                for part in node.parts() {
                    match part.place() {
                        "name" if !matches!(kind, "field_declaration" | "method_elem") => {
                            self.builder.local(part.text())
                        }
                        "left" if kind == "short_var_declaration" => {
                            part.parts().for_each(|name| self.builder.local_from(name.text(), node.end()))
                        }
                        "left" | "alias" if declares_left => {
                            part.parts().for_each(|name| self.builder.local(name.text()))
                        }
                        _ => self.node(part),
                    }
                }
            }
        }
    }

    fn path(&mut self, mut node: Node<'_, 't>, call: Option<Call>) {
        let mut rest = Vec::new();
        while let Some(left) =
            node.field("operand").filter(|_| node.kind() == "selector_expression").or(node.field("package"))
        {
            rest.extend(node.field("field").or(node.field("name")).map(Node::text));
            node = left;
        }
        rest.reverse();
        match node.kind() {
            kind if kind.ends_with("identifier") => {
                self.builder.mention(node.text(), rest, UseKind::Mention, node.start(), call)
            }
            "selector_expression" | "qualified_type" => {}
            _ => self.node(node),
        }
    }
}

/// A spread stands for any number of arguments, and so may a lone call.
fn call(arguments: Node<'_, '_>) -> Option<Call> {
    match arguments.parts().map(Node::kind).collect::<Vec<_>>()[..] {
        [.., "variadic_argument"] | ["call_expression"] => None,
        ref kinds => Some(Call::with(kinds.len())),
    }
}
