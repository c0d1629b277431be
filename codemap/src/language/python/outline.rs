use super::{assignment, decorators, undecorated};
use crate::language::syntax::{Node, Syntax};
use crate::outline::{Arity, Builder, Call, Name, Outline, Parameter, Reach, Route, Signature, UseKind};

const BUILT_IN: &str = "abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod \
    compile complex delattr dict dir divmod enumerate eval exec exit filter float format frozenset getattr globals \
    hasattr hash help hex id input int isinstance issubclass iter len list locals map max memoryview min next object \
    oct open ord pow print property range repr reversed round set setattr slice sorted staticmethod str sum super \
    tuple type vars zip ConnectionError Exception ExceptionGroup FileNotFoundError ModuleNotFoundError \
    PermissionError RecursionError TimeoutError Warning";
/// Decorators that leave a function's parameters as they are.
const TRANSPARENT: [&str; 7] =
    ["overload", "cache", "lru_cache", "contextmanager", "asynccontextmanager", "wraps", "deprecated"];

pub fn of<'t>(text: &'t str, syntax: &Syntax<'t>) -> Outline {
    let mut walk =
        Walk { builder: Builder::new(text, syntax.comments.clone()), depth: 0, expects_misfit: false };
    if ["globals()", "locals()", "sys.modules[", "exec(", "\ndef __getattr__"]
        .iter()
        .any(|sign| text.contains(sign))
    {
        walk.builder.doubt_always();
    }
    walk.parts(syntax.root());
    Outline {
        flaw: syntax.flaw.clone(),
        ..walk.builder.finish(|name| BUILT_IN.split(' ').any(|known| known == name))
    }
}

struct Walk<'t> {
    builder: Builder<'t>,
    /// How many functions, classes and comprehensions are around the node.
    depth: usize,
    /// Whether a `TypeError` is looked for there.
    expects_misfit: bool,
}

impl<'t> Walk<'t> {
    fn parts(&mut self, node: Node<'_, 't>) {
        node.parts().for_each(|part| self.node(part));
    }

    fn node(&mut self, node: Node<'_, 't>) {
        match node.kind() {
            "identifier" | "attribute" => self.path(node, None),
            "call" => {
                let arguments = node.field("arguments");
                let call = arguments.filter(|_| !self.expects_misfit).and_then(call);
                node.fields("function").for_each(|function| self.path(function, call.clone()));
                arguments.into_iter().for_each(|arguments| self.node(arguments));
            }
            "keyword_argument" => node.fields("value").for_each(|value| self.node(value)),
            "member_type" | "dotted_name" => node.parts().take(1).for_each(|first| self.node(first)),
            "import_statement" | "import_from_statement" => self.import(node),
            "future_import_statement" | "nonlocal_statement" => {}
            "global_statement" => node
                .parts()
                .for_each(|name| self.builder.declare(name.text(), Reach::Public, Signature::default())),
            "function_definition" | "class_definition" | "decorated_definition" => self.definition(node),
            "assignment"
            | "for_statement"
            | "for_in_clause"
            | "named_expression"
            | "as_pattern"
            | "except_clause"
            | "type_alias_statement" => {
                let head = node.field("type").map_or(0, |annotation| self.builder.digest(annotation.range()));
                for part in node.parts() {
                    if matches!(part.place(), "left" | "name" | "alias") {
                        self.target(part, head)
                    } else {
                        self.node(part)
                    }
                }
            }
            "case_pattern" => {
                let names = node.descendants().filter(|part| part.kind() == "identifier");
                names
                    .filter(|name| !name.text().starts_with(char::is_uppercase))
                    .for_each(|name| self.builder.local(name.text()));
                self.parts(node);
            }
            "lambda"
            | "list_comprehension"
            | "set_comprehension"
            | "dictionary_comprehension"
            | "generator_expression" => {
                self.framed(|walk| walk.parts(node));
            }
            "parameters" | "lambda_parameters" => {
                node.parts().for_each(|parameter| self.parameter(parameter))
            }
            "try_statement" | "with_statement" => {
                let header = |part: Node<'_, 't>| part.text().lines().next().unwrap_or_default();
                let headers = node
                    .parts()
                    .filter(|part| matches!(part.kind(), "except_clause" | "with_clause"))
                    .map(header);
                let expects = |signs: &[&str]| {
                    headers.clone().any(|header| signs.iter().any(|sign| header.contains(sign)))
                };
                let expects_absence =
                    expects(&["Import", "ModuleNotFound", "NameError", "AttributeError", "except:"]);
                let (outer, expects_misfit) =
                    ((self.builder.is_attempt, self.expects_misfit), expects(&["TypeError"]));
                for part in node.parts() {
                    let is_body = part.place() == "body";
                    self.builder.is_attempt = outer.0 || (is_body && expects_absence);
                    self.expects_misfit = outer.1 || (is_body && expects_misfit);
                    self.node(part);
                }
                (self.builder.is_attempt, self.expects_misfit) = outer;
            }
            _ => self.parts(node),
        }
    }

    fn path(&mut self, mut node: Node<'_, 't>, call: Option<Call>) {
        let mut rest = Vec::new();
        while let Some(object) = node.field("object") {
            rest.extend(node.field("attribute").map(Node::text));
            node = object;
        }
        rest.reverse();
        match node.kind() {
            "identifier" => self.builder.mention(node.text(), rest, UseKind::Mention, node.start(), call),
            "attribute" => {}
            _ => self.node(node),
        }
    }

    fn import(&mut self, statement: Node<'_, 't>) {
        let from = statement.field("module_name").map(|module| Route::source(module.text()));
        if let Some(module) = &from {
            self.builder.import(module.clone(), statement.start());
            if statement.child("wildcard_import").is_some() {
                self.builder.glob(module.clone(), Reach::Public);
            }
        }
        for item in statement.fields("name") {
            let (name, alias) =
                (item.field("name").unwrap_or(item).text(), item.field("alias").map(Node::text));
            let route = from.clone().map_or_else(|| Route::source(name), |module| module.then(name));
            self.builder.import(route.clone(), item.start());
            // `import a.b` gives a name to `a` alone.
            let (name, route) = match (alias, name.split_once('.')) {
                (None, Some((top, _))) => (top, Route::source(top)),
                _ => (alias.unwrap_or(name), route),
            };
            if self.depth == 0 {
                self.builder.alias(name, Reach::Public, route)
            } else {
                self.builder.local_alias(name, route)
            }
        }
    }

    fn definition(&mut self, whole: Node<'_, 't>) {
        let node = undecorated(whole);
        whole.parts().filter(|part| part.kind() == "decorator").for_each(|decorator| self.parts(decorator));
        let signature = if self.depth == 0 { self.signature(whole, 0) } else { Signature::default() };
        self.bind(node.name(), signature);
        self.framed(|walk| {
            for part in node.parts() {
                match part.place() {
                    "name" => {}
                    "type_parameters" => part.descendants().for_each(|name| walk.builder.local(name.text())),
                    _ => walk.node(part),
                }
            }
        });
    }

    /// `implied` parameters, such as `self`, are not given by callers.
    fn signature(&mut self, whole: Node<'_, 't>, implied: usize) -> Signature {
        let node = undecorated(whole);
        let is_async = node.child("async").is_some();
        let mut signature = Signature::of(self.builder.digest(node.head("body")) ^ u64::from(is_async));
        signature.arities.extend(node.field("parameters").map(|parameters| arity(parameters, implied)));
        let body = node.field("body").filter(|_| node.kind() == "class_definition");
        for member in body.into_iter().flat_map(Node::parts) {
            if let Some((left, annotation)) =
                assignment(member).and_then(|it| Some((it.field("left")?, it.field("type"))))
            {
                signature
                    .members
                    .push((left.text().into(), annotation.map_or(0, |it| self.builder.digest(it.range()))));
            } else if undecorated(member).kind() == "function_definition" {
                let (name, mut method) = (undecorated(member).name(), self.signature(member, 1));
                if name == "__init__" {
                    signature.head = signature.head.wrapping_add(method.head);
                    signature.arities.append(&mut method.arities);
                } else {
                    signature.members.push((name.into(), method.head));
                }
            }
        }
        signature.is_overload = decorators(whole).any(|name| name.ends_with("overload"));
        if !decorators(whole)
            .all(|name| name.rsplit('.').next().is_some_and(|name| TRANSPARENT.contains(&name)))
        {
            signature.arities.clear();
        }
        signature
    }

    fn parameter(&mut self, parameter: Node<'_, 't>) {
        if parameter.kind() == "identifier" {
            return self.builder.local(parameter.text());
        }
        for part in parameter.parts() {
            if matches!(part.place(), "type" | "value") { self.node(part) } else { self.parameter(part) }
        }
    }

    /// What is assigned to.
    fn target(&mut self, node: Node<'_, 't>, head: u64) {
        match node.kind() {
            "identifier" => self.bind(node.text(), Signature::of(head)),
            "attribute" => node.fields("object").for_each(|object| self.node(object)),
            "subscript" | "type_parameter" => self.parts(node),
            _ => node.parts().for_each(|part| self.target(part, head)),
        }
    }

    fn bind(&mut self, name: &'t str, signature: Signature) {
        if self.depth == 0 {
            self.builder.declare(name, Reach::Public, signature)
        } else {
            self.builder.local(name)
        }
    }

    fn framed(&mut self, walk: impl FnOnce(&mut Self)) {
        let frame = self.builder.enter();
        self.depth += 1;
        walk(self);
        self.depth -= 1;
        self.builder.leave(frame);
    }
}

fn arity(parameters: Node<'_, '_>, implied: usize) -> Arity {
    let (mut arity, mut is_by_position, mut takes_rest) = (Arity::default(), true, false);
    for parameter in parameters.parts().skip(implied) {
        match parameter.text() {
            "/" => {
                arity.least = arity.named.drain(..).filter(|parameter| parameter.is_required).count() as u16
            }
            text if text.starts_with("**") => arity.takes_any_name = true,
            text if text.starts_with('*') => (is_by_position, takes_rest) = (false, text != "*"),
            _ => {
                let name = Name::new(parameter.parts().next().unwrap_or(parameter).text());
                let (position, is_required) =
                    (is_by_position.then_some(arity.most), parameter.field("value").is_none());
                arity.order.extend(is_by_position.then(|| crate::name_hash(&name)));
                arity.named.push(Parameter { name, position, is_required });
                arity.most = arity.most.saturating_add(is_by_position.into());
            }
        }
    }
    Arity { most: if takes_rest { u16::MAX } else { arity.most }, ..arity }
}

fn call(arguments: Node<'_, '_>) -> Option<Call> {
    if arguments.kind() != "argument_list" {
        return Some(Call::with(1));
    }
    let (named, others): (Vec<_>, Vec<_>) =
        arguments.parts().partition(|part| part.kind() == "keyword_argument");
    let others = others.iter().filter(|part| part.kind() != "line_continuation");
    let is_counted = others.clone().all(|part| !part.kind().ends_with("splat"));
    is_counted.then(|| Call {
        named: named.iter().map(|it| Name::new(it.name())).collect(),
        ..Call::with(others.count())
    })
}
