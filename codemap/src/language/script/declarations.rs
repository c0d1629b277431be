//! What a script's top-level statements import, declare and export.

use oxc_ast::ast::*;
use oxc_ast_visit::Visit;

use super::uses::{Uses, required};
use super::{name_of, range, source_of};
use crate::language::Dialect;
use crate::outline::{Arities, Arity, Builder, Name, Outline, Reach, Route, Signature};

pub fn outline<'a>(program: &Program<'a>, dialect: Dialect) -> Outline {
    let mut builder =
        Builder::new(program.source_text, program.comments.iter().map(|it| range(&it.span)).collect());
    let is_typed = dialect != Dialect::JavaScript;
    // A declaration file may export all that it has, and CommonJS can export from anywhere.
    if dialect == Dialect::Declarations || program.source_text.contains("exports") {
        builder.doubt_always();
    }
    let mut walk = Declarations { uses: Uses::new(builder, program, is_typed), is_typed };
    for statement in &program.body {
        let frame = walk.uses.builder.enter();
        walk.uses.start(statement);
        walk.statement(statement);
        if !matches!(statement, Statement::ExportNamedDeclaration(_) | Statement::ImportDeclaration(_)) {
            walk.uses.visit_statement(statement);
        }
        walk.uses.builder.leave(frame);
    }
    let globals = ["builtin", "browser", "node"].map(|place| javascript_globals::GLOBALS.get(place));
    // The browser also has hundreds of names such as `open` and `status`, which nobody means.
    let is_global = |name: &str| {
        let places = if name.starts_with(char::is_uppercase) { &globals[..] } else { &globals[2..] };
        places.iter().chain(&globals[..1]).flatten().any(|names| names.contains_key(name))
    };
    walk.uses.builder.finish(is_global)
}

struct Declarations<'a> {
    uses: Uses<'a>,
    /// Whether a compiler holds calls to the number of parameters.
    is_typed: bool,
}

impl<'a> Declarations<'a> {
    fn statement(&mut self, statement: &Statement<'a>) {
        let (builder, at) = (&mut self.uses.builder, range(statement).start);
        match statement {
            Statement::ImportDeclaration(import) => {
                let module = Route::source(source_of(&import.source));
                builder.import(module.clone(), at);
                for specifier in import.specifiers.iter().flatten() {
                    let route = match specifier {
                        ImportDeclarationSpecifier::ImportSpecifier(named) => {
                            module.clone().then(&named.imported.name())
                        }
                        ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => {
                            module.clone().then("default")
                        }
                        ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => module.clone(),
                    };
                    self.take_in(&specifier.local().name, Reach::Private, route, range(specifier).start);
                }
            }
            Statement::ExportFromDeclaration(export) => {
                let module = Route::source(source_of(&export.source));
                builder.import(module.clone(), at);
                for ExportSpecifier { local, exported, span, .. } in &export.specifiers {
                    self.take_in(
                        &exported.name(),
                        Reach::Export,
                        module.clone().then(&local.name()),
                        span.start as usize,
                    );
                }
            }
            Statement::ExportAllDeclaration(export) => {
                let module = Route::source(source_of(&export.source));
                builder.import(module.clone(), at);
                match &export.exported {
                    Some(name) => builder.alias(&name.name(), Reach::Export, module),
                    None => builder.glob(module, Reach::Export),
                }
            }
            Statement::ExportNamedDeclaration(export) => {
                for ExportSpecifier { local, exported, .. } in &export.specifiers {
                    self.uses.builder.alias(
                        &exported.name(),
                        Reach::Export,
                        Route::scope("").then(&local.name()),
                    );
                    self.uses.mention(local.name().as_str(), Vec::new(), at, None);
                }
            }
            Statement::ExportDeclaration(export) => self.declaration(&export.declaration, Reach::Public),
            Statement::ExportDefaultDeclaration(export) => self.default_export(&export.declaration),
            Statement::TSExportAssignment(export) => builder.doubt(range(&export.expression)),
            Statement::ExpressionStatement(statement) => {
                if let Expression::AssignmentExpression(assignment) = &statement.expression {
                    self.common_js(assignment);
                }
            }
            other => other.as_declaration().into_iter().for_each(|it| self.declaration(it, Reach::Private)),
        }
    }

    fn take_in(&mut self, name: &str, reach: Reach, route: Route, at: usize) {
        self.uses.builder.import(route.clone(), at);
        self.uses.builder.alias(name, reach, route);
    }

    fn declaration(&mut self, declaration: &Declaration<'a>, reach: Reach) {
        let signature = match declaration {
            Declaration::VariableDeclaration(variables) => {
                return variables.declarations.iter().for_each(|variable| self.variable(variable, reach));
            }
            Declaration::TSImportEqualsDeclaration(import) => match &import.module_reference {
                TSModuleReference::ExternalModuleReference(module) => {
                    return self.take_in(
                        &import.id.name,
                        reach,
                        Route::source(source_of(&module.expression)),
                        range(declaration).start,
                    );
                }
                other => Signature::of(self.digest(other)),
            },
            Declaration::FunctionDeclaration(function) => self.function(function),
            Declaration::ClassDeclaration(class) => self.class(class),
            Declaration::TSInterfaceDeclaration(it) => {
                self.shape(it.id.span.end, it.body.span.start, &it.body.body)
            }
            Declaration::TSTypeAliasDeclaration(alias) => match &alias.type_annotation {
                TSType::TSTypeLiteral(it) => self.shape(alias.id.span.end, it.span.start, &it.members),
                _ => Signature::of(self.between(alias.id.span.end, alias.span.end)),
            },
            Declaration::TSEnumDeclaration(it) => {
                let members = it
                    .body
                    .members
                    .iter()
                    .filter_map(|member| Some((member.id.static_name().as_str()?.into(), 0)));
                Signature { members: members.collect(), ..Signature::default() }
            }
            _ => Signature::default(),
        };
        if let Some(id) = declaration.id() {
            self.uses.builder.declare(&id.name, reach, signature);
        }
    }

    fn variable(
        &mut self,
        VariableDeclarator { id, init, type_annotation, span, .. }: &VariableDeclarator<'a>,
        reach: Reach,
    ) {
        let module = init.as_ref().and_then(required).map(Route::source);
        match (id, module) {
            (BindingPattern::BindingIdentifier(id), Some(module)) => {
                self.uses.builder.alias(&id.name, reach, module)
            }
            (BindingPattern::BindingIdentifier(id), None) => {
                let signature = match (type_annotation, init) {
                    (Some(annotation), _) => Signature::of(self.digest(&**annotation)),
                    (None, value) => value.as_ref().map(|value| self.value(value)).unwrap_or_default(),
                };
                self.uses.builder.declare(&id.name, reach, signature);
            }
            (BindingPattern::ObjectPattern(pattern), Some(module)) if pattern.rest.is_none() => {
                for BindingProperty { key, value, .. } in &pattern.properties {
                    match (name_of(key), value) {
                        (Some(key), BindingPattern::BindingIdentifier(id)) => {
                            self.take_in(&id.name, reach, module.clone().then(&key), span.start as usize);
                        }
                        _ => self.pattern(value, reach),
                    }
                }
            }
            _ => self.pattern(id, reach),
        }
    }

    fn pattern(&mut self, pattern: &BindingPattern<'a>, reach: Reach) {
        for id in pattern.get_binding_identifiers() {
            self.uses.builder.declare(&id.name, reach, Signature::default());
        }
    }

    fn default_export(&mut self, declaration: &ExportDefaultDeclarationKind<'a>) {
        let (id, signature) = match declaration {
            ExportDefaultDeclarationKind::FunctionDeclaration(it) => (it.id.as_ref(), self.function(it)),
            ExportDefaultDeclarationKind::ClassDeclaration(it) => (it.id.as_ref(), self.class(it)),
            ExportDefaultDeclarationKind::TSInterfaceDeclaration(it) => {
                (Some(&it.id), self.shape(it.id.span.end, it.body.span.start, &it.body.body))
            }
            value => return self.export("default", value.to_expression()),
        };
        let builder = &mut self.uses.builder;
        match id {
            Some(id) => {
                builder.declare(&id.name, Reach::Private, signature);
                builder.alias("default", Reach::Export, Route::scope("").then(&id.name));
            }
            None => builder.declare("default", Reach::Export, signature),
        }
    }

    fn common_js(&mut self, AssignmentExpression { left, right, .. }: &AssignmentExpression<'a>) {
        let target = &self.uses.text[range(left)];
        let name = target.strip_prefix("module.").unwrap_or(target).strip_prefix("exports.");
        match (target, name, right) {
            (_, Some(name), _) if !name.contains(['.', '[']) => self.export(name, right),
            ("module.exports", _, Expression::ObjectExpression(object)) => {
                for property in &object.properties {
                    match property {
                        ObjectPropertyKind::ObjectProperty(it) if let Some(name) = name_of(&it.key) => {
                            self.export(&name, &it.value)
                        }
                        ObjectPropertyKind::MethodProperty(it) if let Some(name) = name_of(&it.key) => {
                            let signature = self.function(&it.value);
                            self.uses.builder.declare(&name, Reach::Export, signature);
                        }
                        _ => self.uses.builder.doubt(range(property)),
                    }
                }
            }
            ("module.exports", ..) => self.uses.builder.doubt(range(right)),
            _ => {}
        }
    }

    fn export(&mut self, name: &str, value: &Expression<'a>) {
        match value {
            Expression::Identifier(id) => {
                self.uses.builder.alias(name, Reach::Export, Route::scope("").then(&id.name))
            }
            value => {
                let signature = self.value(value);
                self.uses.builder.declare(name, Reach::Export, signature);
            }
        }
    }

    fn value(&mut self, value: &Expression<'a>) -> Signature {
        match value {
            Expression::FunctionExpression(function) => self.function(function),
            Expression::ClassExpression(class) => self.class(class),
            Expression::ArrowFunctionExpression(arrow) => Signature {
                head: self.between(arrow.span.start, range(&arrow.body).start as u32),
                arities: self.arity(&arrow.params),
                ..Signature::default()
            },
            _ => Signature::default(),
        }
    }

    fn function(&mut self, function: &Function<'a>) -> Signature {
        let start = function.type_parameters.as_ref().map_or(function.params.span.start, |it| it.span.start);
        let end = function.body.as_ref().map_or(function.span.end, |body| body.span.start);
        let head =
            self.between(start, end) ^ u64::from(function.r#async) ^ (u64::from(function.generator) << 1);
        Signature {
            head,
            arities: self.arity(&function.params),
            is_overload: function.body.is_none(),
            ..Signature::default()
        }
    }

    fn arity(&self, parameters: &FormalParameters<'a>) -> Arities {
        let is_required = |parameter: &FormalParameter<'a>| {
            let may_be_void =
                |annotation: &TSTypeAnnotation<'a>| self.uses.text[range(annotation)].ends_with(" void");
            let is_function =
                |it: &TSTypeAnnotation<'a>| matches!(it.type_annotation, TSType::TSFunctionType(_));
            !parameter.optional
                && parameter.initializer.is_none()
                && parameter.type_annotation.as_deref().is_none_or(|it| is_function(it) || !may_be_void(it))
        };
        let least = parameters.items.iter().rposition(is_required).map_or(0, |last| last + 1);
        let patterns = parameters
            .items
            .iter()
            .map(|it| range(&it.pattern))
            .chain(parameters.rest.iter().map(|it| range(&it.rest)));
        let names = patterns.map(|pattern| &self.uses.text[pattern]);
        Arities::from_iter(self.is_typed.then(|| Arity::new(names, least, parameters.rest.is_some())))
    }

    fn class(&mut self, class: &Class<'a>) -> Signature {
        let start = class.id.as_ref().map_or(class.span.start, |id| id.span.end);
        let mut signature = Signature::of(self.between(start, class.body.span.start));
        for element in
            class.body.body.iter().filter(|it| it.accessibility() != Some(TSAccessibility::Private))
        {
            let digest = match element {
                ClassElement::MethodDefinition(method) if method.kind.is_constructor() => {
                    let mut constructor = self.function(&method.value);
                    signature.head = signature.head.wrapping_add(constructor.head);
                    signature.arities.append(&mut constructor.arities);
                    continue;
                }
                ClassElement::MethodDefinition(method) => self.function(&method.value).head,
                ClassElement::PropertyDefinition(property) => {
                    match (&property.type_annotation, &property.value) {
                        (Some(annotation), _) => self.digest(&**annotation),
                        (None, value) => value.as_ref().map_or(0, |value| self.value(value).head),
                    }
                }
                _ => 0,
            };
            signature
                .members
                .extend(element.property_key().and_then(name_of).map(|name| (Name::new(name), digest)));
        }
        signature
    }

    /// An interface, or a type that is written like one.
    fn shape(&mut self, start: u32, end: u32, members: &[TSSignature<'a>]) -> Signature {
        let mut signature = Signature::of(self.between(start, end));
        for member in members {
            let digest = self.digest(member);
            let name = match member {
                TSSignature::TSPropertySignature(property) => name_of(&property.key),
                TSSignature::TSMethodSignature(method) => name_of(&method.key),
                _ => None,
            };
            match name {
                Some(name) => signature.members.push((Name::new(name), digest)),
                None => signature.head = signature.head.wrapping_add(digest),
            }
        }
        signature
    }

    fn between(&mut self, start: u32, end: u32) -> u64 {
        self.uses.builder.digest(start as usize..end as usize)
    }

    fn digest(&mut self, node: &impl oxc_span::GetSpan) -> u64 {
        self.uses.builder.digest(range(node))
    }
}
