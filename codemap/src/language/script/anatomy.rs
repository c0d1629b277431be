use foldhash::HashMap;
use oxc_ast::AstKind;
use oxc_ast::ast::*;
use oxc_ast_visit::Visit;
use oxc_parser::ParserReturn;
use oxc_span::GetSpan;

use super::uses::required;
use super::{name_of, range};
use crate::anatomy::{Anatomy, Role, StatementKind, Token, words};

pub fn of(parsed: &ParserReturn<'_>) -> Anatomy {
    let (program, text) = (&parsed.program, parsed.program.source_text);
    let mut walk = Walk { text, anatomy: Anatomy::default(), roles: HashMap::default(), owners: Vec::new() };
    walk.visit_program(program);
    program
        .directives
        .iter()
        .for_each(|directive| walk.anatomy.statement(range(directive), StatementKind::Other));
    program.body.iter().for_each(|statement| walk.statement(statement));

    let Walk { mut anatomy, roles, .. } = walk;
    let role = |start| roles.get(&start).copied().unwrap_or(Role::Other);
    let code =
        parsed.tokens.iter().map(|token| Token { range: range(&token.span()), role: role(token.start()) });
    let comments =
        program.comments.iter().map(|comment| Token { range: range(&comment.span), role: Role::Comment });
    anatomy.tokens = code.chain(comments).collect();
    anatomy.tokens.sort_unstable_by_key(|token| token.range.start);
    anatomy
}

struct Walk<'a> {
    text: &'a str,
    anatomy: Anatomy,
    /// By where a token starts.
    roles: HashMap<u32, Role>,
    /// The names of the declarations and keys around the node that is being walked.
    owners: Vec<Option<String>>,
}

impl<'a> Walk<'a> {
    fn statement(&mut self, statement: &Statement<'a>) {
        let kind = match statement {
            Statement::ImportDeclaration(import) => {
                let specifiers = import.specifiers.iter().flatten();
                specifiers.clone().for_each(|it| self.anatomy.name(it.local().name));
                let named =
                    specifiers.filter(|it| matches!(it, ImportDeclarationSpecifier::ImportSpecifier(_)));
                self.list(statement, named.map(range).collect());
                if import.specifiers.is_some() { StatementKind::Import } else { StatementKind::Other }
            }
            Statement::ExportFromDeclaration(export) => self.exports(statement, &export.specifiers),
            Statement::ExportNamedDeclaration(export) => self.exports(statement, &export.specifiers),
            Statement::ExportAllDeclaration(_) => self.exports(statement, &[]),
            Statement::ExportDeclaration(export) => self.declaration(&export.declaration),
            Statement::ExportDefaultDeclaration(export) => {
                let is_overload = matches!(&export.declaration, ExportDefaultDeclarationKind::FunctionDeclaration(it) if it.body.is_none());
                if !is_overload {
                    self.anatomy.key("the export default".into());
                }
                StatementKind::Declaration
            }
            other => other.as_declaration().map_or(StatementKind::Other, |it| self.declaration(it)),
        };
        self.anatomy.statement(range(statement), kind);
    }

    fn exports(&mut self, statement: &Statement<'a>, specifiers: &[ExportSpecifier<'a>]) -> StatementKind {
        specifiers
            .iter()
            .for_each(|specifier| self.anatomy.key(format!("the export {}", specifier.exported.name())));
        self.list(statement, specifiers.iter().map(range).collect());
        StatementKind::Import
    }

    /// A statement's list is known by all the rest of its text.
    fn list(&mut self, statement: &Statement<'a>, items: Vec<std::ops::Range<usize>>) {
        let whole = range(statement);
        let (start, end) = items
            .first()
            .zip(items.last())
            .map_or((whole.end, whole.end), |(first, last)| (first.start, last.end));
        let rest = format!("{} {}", &self.text[whole.start..start], &self.text[end..whole.end]);
        let key = words(&rest.replace(['{', '}', ',', ';'], " ").replace('"', "'"));
        let is_open = !items.is_empty();
        self.anatomy.import(
            self.text,
            key.trim_start_matches("import ").trim_start_matches("from ").into(),
            whole,
            items,
            is_open,
        );
    }

    fn declaration(&mut self, declaration: &Declaration<'a>) -> StatementKind {
        let space = match declaration {
            Declaration::VariableDeclaration(variables) => {
                let ids =
                    variables.declarations.iter().flat_map(|variable| variable.id.get_binding_identifiers());
                ids.for_each(|id| self.anatomy.name(id.name));
                let is_import = |it: &VariableDeclarator<'a>| it.init.as_ref().and_then(required).is_some();
                return if variables.declarations.iter().all(is_import) {
                    StatementKind::Import
                } else {
                    StatementKind::Declaration
                };
            }
            Declaration::FunctionDeclaration(function) if function.body.is_none() => None,
            Declaration::TSInterfaceDeclaration(_) | Declaration::TSTypeAliasDeclaration(_) => {
                Some("the type")
            }
            Declaration::TSNamespaceDeclaration(_) => None,
            _ => Some("the name"),
        };
        if let Some((space, id)) = space.zip(declaration.id()) {
            self.anatomy.key(format!("{space} {}", id.name));
        }
        StatementKind::Declaration
    }

    /// Counts the members of one class, type or object. A second is a duplicate only within that one.
    fn members(&mut self, names: impl Iterator<Item = String>) {
        let owner = self.owners.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(".");
        let owner = if owner.is_empty() { "an object" } else { &owner };
        self.anatomy.siblings(names, |name| format!("{name} in {owner}"));
    }

    fn mark(&mut self, span: Span, role: Role) {
        self.roles.entry(span.start).or_insert(role);
    }

    fn key(&mut self, key: &PropertyKey<'a>) -> Option<String> {
        if let PropertyKey::StaticIdentifier(name) = key {
            self.mark(name.span, Role::Key);
        }
        name_of(key).map(String::from)
    }

    fn signatures(&mut self, members: &[TSSignature<'a>]) {
        self.members(members.iter().filter_map(|member| match member {
            TSSignature::TSPropertySignature(property) => name_of(&property.key).map(String::from),
            _ => None,
        }));
    }
}

impl<'a> Visit<'a> for Walk<'a> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        let named = |id: Option<&BindingIdentifier<'a>>| id.map(|id| id.name.to_string());
        match node {
            AstKind::ObjectProperty(ObjectProperty { shorthand: true, span, .. })
            | AstKind::BindingProperty(BindingProperty { shorthand: true, span, .. }) => {
                self.mark(*span, Role::Shorthand)
            }
            // The keys of CommonJS are the names of exports.
            AstKind::VariableDeclarator(VariableDeclarator {
                id: BindingPattern::ObjectPattern(names),
                init: Some(value),
                ..
            }) if required(value).is_some() => {
                names.properties.iter().for_each(|name| self.mark(name.span, Role::Name));
            }
            AstKind::AssignmentExpression(AssignmentExpression {
                left,
                right: Expression::ObjectExpression(names),
                ..
            }) if self.text[range(left)] == *"module.exports" => {
                names.properties.iter().for_each(|name| self.mark(name.span(), Role::Name));
            }
            _ => {}
        }
        let owner = match node {
            AstKind::Class(class) => named(class.id.as_ref()),
            AstKind::Function(function) => named(function.id.as_ref()),
            AstKind::VariableDeclarator(variable) => named(variable.id.get_binding_identifier()),
            AstKind::TSInterfaceDeclaration(it) => named(Some(&it.id)),
            AstKind::TSTypeAliasDeclaration(it) => named(Some(&it.id)),
            AstKind::TSEnumDeclaration(it) => named(Some(&it.id)),
            AstKind::ObjectProperty(it) => self.key(&it.key),
            AstKind::ObjectMethodProperty(it) => self.key(&it.key),
            AstKind::BindingProperty(it) => self.key(&it.key),
            AstKind::MethodDefinition(it) => self.key(&it.key),
            AstKind::PropertyDefinition(it) => self.key(&it.key),
            AstKind::TSPropertySignature(it) => self.key(&it.key),
            AstKind::TSMethodSignature(it) => self.key(&it.key),
            _ => None,
        };
        self.owners.push(owner);
        match node {
            AstKind::IdentifierName(it) => self.mark(it.span, Role::Name),
            AstKind::IdentifierReference(it) => self.mark(it.span, Role::Name),
            AstKind::BindingIdentifier(it) => self.mark(it.span, Role::Name),
            AstKind::TSEnumMember(it) => self.mark(it.span, Role::Key),
            AstKind::JSXAttribute(it) => self.mark(it.span, Role::Key),
            AstKind::JSXMemberExpression(it) => self.mark(it.property.span, Role::Name),
            AstKind::ImportDeclaration(it) => self.mark(it.source.span, Role::Module),
            AstKind::ExportFromDeclaration(it) => self.mark(it.source.span, Role::Module),
            AstKind::ExportAllDeclaration(it) => self.mark(it.source.span, Role::Module),
            AstKind::TSExternalModuleDeclaration(it) => self.mark(it.id.span, Role::Module),
            AstKind::TSImportType(it) => self.mark(it.source.span, Role::Module),
            AstKind::ImportExpression(ImportExpression {
                source: Expression::StringLiteral(source), ..
            }) => {
                self.mark(source.span, Role::Module);
            }
            AstKind::CallExpression(call) => {
                call.common_js_require().into_iter().for_each(|it| self.mark(it.span, Role::Module))
            }
            AstKind::ClassBody(body) => self.members(
                body.body
                    .iter()
                    .filter_map(|element| {
                        let kind = match element {
                            ClassElement::MethodDefinition(method) if method.value.body.is_none() => {
                                return None;
                            }
                            ClassElement::MethodDefinition(method) if method.kind.is_set() => "set ",
                            _ => "",
                        };
                        let place = if element.r#static() { "static " } else { "" };
                        Some(format!("{place}{kind}{}", &self.text[range(element.property_key()?)]))
                    })
                    .collect::<Vec<_>>()
                    .into_iter(),
            ),
            AstKind::ObjectExpression(object) => {
                let keys = object.properties.iter().filter_map(|property| match property {
                    ObjectPropertyKind::ObjectProperty(it) => Some(&it.key),
                    ObjectPropertyKind::MethodProperty(it) if it.kind != ObjectMethodKind::Set => {
                        Some(&it.key)
                    }
                    _ => None,
                });
                self.members(keys.filter_map(name_of).map(String::from));
            }
            AstKind::TSInterfaceBody(it) => self.signatures(&it.body),
            AstKind::TSTypeLiteral(it) => self.signatures(&it.members),
            AstKind::TSEnumBody(it) => {
                self.members(it.members.iter().map(|member| member.id.static_name().display().to_string()))
            }
            AstKind::FunctionBody(FunctionBody { statements, .. })
            | AstKind::BlockStatement(BlockStatement { body: statements, .. }) => {
                let variables = statements.iter().filter_map(|statement| match statement {
                    Statement::VariableDeclaration(it) if !it.kind.is_var() => Some(&it.declarations),
                    _ => None,
                });
                let ids = variables.flatten().flat_map(|variable| variable.id.get_binding_identifiers());
                self.members(ids.map(|id| id.name.to_string()));
            }
            _ => {}
        }
    }

    fn leave_node(&mut self, _: AstKind<'a>) {
        self.owners.pop();
    }
}
