//! The names and modules that a script's code reaches for.

use std::ops::Range;

use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_syntax::scope::ScopeFlags;

use super::{name_of, range, source_of};
use crate::outline::{Builder, Call, Route, UseKind};

pub struct Uses<'a> {
    pub builder: Builder<'a>,
    pub text: &'a str,
    /// The lines on which the compiler is told to expect an error, in order.
    excused: Vec<Range<usize>>,
    is_typed: bool,
}

impl<'a> Uses<'a> {
    pub fn new(builder: Builder<'a>, program: &Program<'a>, is_typed: bool) -> Self {
        let text = program.source_text;
        let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |end| from + end + 1);
        let comments = program.comments.iter().map(|comment| range(&comment.span));
        let excuses = comments.filter(|comment| text[comment.clone()].contains("@ts-"));
        let excused = excuses.map(|comment| comment.end..line_end(line_end(comment.end))).collect();
        Self { builder, text, excused, is_typed }
    }

    pub fn start(&mut self, statement: &Statement<'a>) {
        self.builder.is_attempt =
            statement.is_module_declaration() && self.is_excused(range(statement).start);
    }

    pub fn mention(&mut self, root: &'a str, rest: Vec<&'a str>, at: usize, call: Option<Call>) {
        let (kind, call) =
            if self.is_excused(at) { (UseKind::Attempt, None) } else { (UseKind::Mention, call) };
        self.builder.mention(root, rest, kind, at, call);
    }

    fn is_excused(&self, at: usize) -> bool {
        self.excused
            .get(self.excused.partition_point(|line| line.end <= at))
            .is_some_and(|line| line.contains(&at))
    }

    /// Walks `a.b.c`, or any other expression, and says how it is called.
    fn path(&mut self, mut expression: &Expression<'a>, mut rest: Vec<&'a str>, call: Option<Call>) {
        while let Expression::StaticMemberExpression(member) = expression {
            rest.push(member.property.name.as_str());
            expression = &member.object;
        }
        rest.reverse();
        match expression {
            Expression::Identifier(root) => {
                self.mention(root.name.as_str(), rest, root.span.start as usize, call)
            }
            other => self.visit_expression(other),
        }
    }

    fn call(
        &mut self,
        callee: &Expression<'a>,
        types: Option<&TSTypeParameterInstantiation<'a>>,
        arguments: &[Argument<'a>],
    ) {
        let is_counted = self.is_typed && !arguments.iter().any(Argument::is_spread);
        self.path(callee, Vec::new(), is_counted.then(|| Call::with(arguments.len())));
        types.into_iter().for_each(|types| self.visit_ts_type_parameter_instantiation(types));
        arguments.iter().for_each(|argument| self.visit_argument(argument));
    }
}

impl<'a> Visit<'a> for Uses<'a> {
    fn visit_binding_identifier(&mut self, id: &BindingIdentifier<'a>) {
        self.builder.local(id.name.as_str());
    }

    fn visit_identifier_reference(&mut self, id: &IdentifierReference<'a>) {
        self.mention(id.name.as_str(), Vec::new(), id.span.start as usize, None);
    }

    /// Assigning to a name that is not declared makes a global of it.
    fn visit_simple_assignment_target(&mut self, target: &SimpleAssignmentTarget<'a>) {
        if !matches!(target, SimpleAssignmentTarget::AssignmentTargetIdentifier(_)) {
            walk::walk_simple_assignment_target(self, target);
        }
    }

    fn visit_static_member_expression(&mut self, member: &StaticMemberExpression<'a>) {
        self.path(&member.object, vec![member.property.name.as_str()], None);
    }

    fn visit_ts_qualified_name(&mut self, name: &TSQualifiedName<'a>) {
        match &name.left {
            TSTypeName::IdentifierReference(root) => {
                self.mention(
                    root.name.as_str(),
                    vec![name.right.name.as_str()],
                    name.span.start as usize,
                    None,
                );
            }
            other => self.visit_ts_type_name(other),
        }
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        match call.common_js_require() {
            Some(source) => self.builder.import(Route::source(source_of(source)), call.span.start as usize),
            None => self.call(&call.callee, call.type_arguments.as_deref(), &call.arguments),
        }
    }

    /// `const { a } = await import("module")`, and the same with `require`.
    fn visit_variable_declarator(&mut self, variable: &VariableDeclarator<'a>) {
        let Some(module) = variable.init.as_ref().and_then(required).map(Route::source) else {
            return walk::walk_variable_declarator(self, variable);
        };
        self.builder.import(module.clone(), variable.span.start as usize);
        match &variable.id {
            BindingPattern::BindingIdentifier(id) => self.builder.local_alias(id.name.as_str(), module),
            BindingPattern::ObjectPattern(pattern) => {
                for BindingProperty { key, value, span, .. } in &pattern.properties {
                    let Some((key, BindingPattern::BindingIdentifier(id))) =
                        name_of(key).map(|key| (key, value))
                    else {
                        self.visit_binding_pattern(value);
                        continue;
                    };
                    self.builder.import(module.clone().then(&key), span.start as usize);
                    self.builder.local_alias(id.name.as_str(), module.clone().then(&key));
                }
                pattern.rest.iter().for_each(|rest| self.visit_binding_rest_element(rest));
            }
            other => self.visit_binding_pattern(other),
        }
    }

    fn visit_new_expression(&mut self, call: &NewExpression<'a>) {
        self.call(&call.callee, call.type_arguments.as_deref(), &call.arguments);
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        match &import.source {
            Expression::StringLiteral(source) => {
                self.builder.import(Route::source(source_of(source)), import.span.start as usize)
            }
            _ => walk::walk_import_expression(self, import),
        }
    }

    fn visit_ts_import_type(&mut self, import: &TSImportType<'a>) {
        let module = Route::source(source_of(&import.source));
        let route = match &import.qualifier {
            Some(TSImportTypeQualifier::Identifier(id)) => module.then(&id.name),
            _ => module,
        };
        self.builder.import(route, import.span.start as usize);
        walk::walk_ts_import_type(self, import);
    }

    /// `declare module` adds to a module, or stands in for one that is not there.
    fn visit_ts_external_module_declaration(&mut self, module: &TSExternalModuleDeclaration<'a>) {
        if module.id.value.starts_with('.') {
            self.builder.import(Route::source(source_of(&module.id)), module.span.start as usize);
        }
        walk::walk_ts_external_module_declaration(self, module);
    }

    fn visit_function(&mut self, function: &Function<'a>, flags: ScopeFlags) {
        if let Some(id) = function.id.as_ref().filter(|_| function.is_declaration()) {
            self.visit_binding_identifier(id);
        }
        let frame = self.builder.enter();
        walk::walk_function(self, function, flags);
        self.builder.leave(frame);
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ArrowFunctionExpression<'a>) {
        let frame = self.builder.enter();
        walk::walk_arrow_function_expression(self, arrow);
        self.builder.leave(frame);
    }

    fn visit_try_statement(&mut self, statement: &TryStatement<'a>) {
        let code = &self.text[range(&*statement.block)];
        let loads = statement.handler.is_some() && (code.contains("require(") || code.contains("import("));
        let outer = self.builder.is_attempt;
        self.builder.is_attempt |= loads;
        walk::walk_try_statement(self, statement);
        self.builder.is_attempt = outer;
    }
}

/// The module in `require("module")` or `await import("module")`.
pub fn required<'e>(expression: &'e Expression<'_>) -> Option<&'e str> {
    match expression {
        Expression::CallExpression(call) => call.common_js_require().map(source_of),
        Expression::AwaitExpression(awaited) => match &awaited.argument {
            Expression::ImportExpression(import)
                if let Expression::StringLiteral(source) = &import.source =>
            {
                Some(source_of(source))
            }
            _ => None,
        },
        _ => None,
    }
}
