//! Writes a tree as Lisp: chooses the special forms, and names the variables.

use crate::conditions::{negated, reads_better_negated};
use crate::constants::{doc_string, printed};
use crate::expr::{Expr, Kind, Role, Signature, Storage, Var, Variables};
use crate::layout::{Style, Text};
use hashbrown::{HashMap, HashSet};
use lisp_vm::{NIL, Result, T, Value, Vm};

pub struct Writer<'a> {
    vm: &'a mut Vm,
    variables: &'a Variables,
    /// The variables that the file has made special so far.
    special: &'a HashSet<String>,
    /// The offset of the instruction whose form is to be marked.
    marked: Option<u32>,
    names: HashMap<Var, String>,
    taken: HashSet<String>,
    /// The last number that each name has been given.
    numbers: HashMap<String, usize>,
}

type Texts = Result<Vec<Text>>;

impl Expr {
    /// The dynamic variables that it binds.
    pub fn dynamic_bindings(&self) -> impl Iterator<Item = Value> {
        let places = if let Kind::Let(places) = &self.kind { &places[..] } else { &[] };
        places.iter().filter_map(|place| if let Storage::Dynamic(name) = place { Some(*name) } else { None })
    }

    /// Whether it is `(prog1 LIST (setq LIST (cdr LIST)))`.
    fn is_pop(&self) -> bool {
        let (Kind::Prog1, [list, rest]) = (&self.kind, &self.parts[..]) else { return false };
        matches!(list.kind, Kind::Get(place) if rest.kind == Kind::Set(place))
            && rest.parts[0].kind == Kind::Call("cdr")
            && rest.parts[0].parts[0].kind == list.kind
    }

    fn as_plain_lambda(&self) -> Option<&Signature> {
        if let Kind::Lambda(signature) = &self.kind {
            signature.oclosure.is_none().then_some(signature)
        } else {
            None
        }
    }
}

impl<'a> Writer<'a> {
    pub fn new(
        vm: &'a mut Vm,
        expr: &Expr,
        variables: &'a Variables,
        special: &'a HashSet<String>,
        marked: Option<u32>,
    ) -> Writer<'a> {
        let mut taken = HashSet::from(["t".to_string(), "nil".to_string()]);
        expr.visit(&mut |node| {
            let used = match node.kind {
                Kind::Get(Storage::Dynamic(name)) | Kind::Set(Storage::Dynamic(name)) => Some(name),
                _ => None,
            };
            taken.extend(node.dynamic_bindings().chain(used).map(|name| name.symbol_name(vm).to_string()));
        });
        Writer { vm, variables, special, marked, names: HashMap::new(), taken, numbers: HashMap::new() }
    }

    pub fn top_level(&mut self, expr: &Expr) -> Result<Text> {
        if let ("defalias", [name, definition]) = expr.callee(self.vm)
            && let Some(name) = name.as_constant().filter(|name| name.is_symbol())
        {
            let (definer, function) = match definition.callee(self.vm) {
                ("cons", [head, function]) if head.as_constant() == Some(lisp_vm::sym::MACRO.into()) => {
                    ("defmacro", function)
                }
                _ => ("defun", definition),
            };
            if let Some(signature) = function.as_plain_lambda() {
                let name = self.object(name)?;
                let rest = self.function(signature, &function.parts)?;
                return Ok(Text::form(Style::Block(2), definer, [name].into_iter().chain(rest)));
            }
        }
        self.value(expr)
    }

    fn object(&mut self, object: Value) -> Result<Text> {
        printed(self.vm, object).map(Text::atom)
    }

    fn objects(&mut self, objects: impl IntoIterator<Item = Value>) -> Texts {
        objects.into_iter().map(|object| self.object(object)).collect()
    }

    /// Only a parameter gets a name without a number, since a `let` of a plain word could be dynamic.
    fn name(&mut self, var: Var, is_parameter: bool) -> String {
        if let Some(name) = self.names.get(&var) {
            return name.clone();
        }
        let variable = &self.variables[var];
        let stem = match &variable.name {
            Some(name) => name,
            None if is_parameter => "arg",
            None if variable.role == Role::Caught => "err",
            None => "v",
        };
        let stem = if is_parameter && variable.reads == 0 { format!("_{stem}") } else { stem.to_string() };
        let mut name = stem.clone();
        let mut needs_number = !is_parameter || variable.name.is_none();
        while needs_number || self.special.contains(&name) || !self.taken.insert(name.clone()) {
            let number = self.numbers.entry_ref(&stem).or_default();
            *number += 1;
            (name, needs_number) = (format!("{stem}{number}"), false);
        }
        self.names.insert(var, name.clone());
        name
    }

    fn place(&mut self, place: Storage) -> Result<Text> {
        match place {
            Storage::Local(var) => Ok(Text::atom(self.name(var, false))),
            Storage::Dynamic(name) => self.object(name),
        }
    }

    fn value(&mut self, expr: &Expr) -> Result<Text> {
        self.form(expr, true)
    }

    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Texts {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// The forms of an implicit `progn`.
    fn body(&mut self, expr: &Expr, is_used: bool) -> Texts {
        let Kind::Progn = expr.kind else { return Ok(vec![self.form(expr, is_used)?]) };
        let mut forms = Vec::new();
        for (index, part) in expr.parts.iter().enumerate() {
            forms.extend(self.body(part, is_used && index + 1 == expr.parts.len())?);
        }
        Ok(forms)
    }

    fn with_body(&mut self, name: &str, mut head: Vec<Text>, body: &Expr, is_used: bool) -> Result<Text> {
        let count = head.len();
        head.extend(self.body(body, is_used)?);
        let style = if head.len() > count + 1 { Style::Block(count) } else { Style::Body(count) };
        Ok(Text::form(style, name, head))
    }

    fn form(&mut self, expr: &Expr, is_used: bool) -> Result<Text> {
        let mut text = match (&expr.kind, &expr.parts[..]) {
            (&Kind::Constant(value), _) => {
                let is_own_value = value.as_symbol().map_or(!value.is_cons(), |symbol| {
                    value == NIL || value == T || symbol.is_keyword(self.vm)
                });
                self.object(value).map(|text| if is_own_value { text } else { text.quoted() })?
            }
            (Kind::Keys(keys), _) => Text::list(Style::Column, self.objects(keys.iter().copied())?).quoted(),
            (Kind::Documentation(text), _) => Text::atom(doc_string(text)),
            (&Kind::Source(form), _) => self.object(form)?,
            (Kind::List, parts) => Text::list(Style::Column, self.values(parts)?),
            (&Kind::Get(place), _) => self.place(place)?,
            (&Kind::Set(place), [value]) => self.assignment(place, value)?,
            (Kind::Call(name), parts) => self.call(name, parts)?,
            (Kind::Progn, [set, get]) if set.written().is_some() && set.written() == get.read() => {
                self.value(set)?
            }
            (Kind::Progn, _) => self.with_body("progn", Vec::new(), expr, is_used)?,
            (Kind::Prog1, [first, rest]) => {
                let first = self.values([first])?;
                self.with_body("prog1", first, rest, false)?
            }
            (Kind::And, parts) => Text::form(Style::Call, "and", self.values(parts)?),
            (Kind::Or, parts) => Text::form(Style::Call, "or", self.values(parts)?),
            (Kind::If, [test, then, otherwise]) if otherwise.is_nil() => self.one_arm(test, then, is_used)?,
            (Kind::If, [_, then, otherwise]) if otherwise.kind == Kind::If || then.kind == Kind::Progn => {
                self.cond(expr, is_used)?
            }
            (Kind::If, [test, then, otherwise]) => {
                let head = [self.value(test)?, self.form(then, is_used)?];
                Text::form(Style::Lead(1), "if", head.into_iter().chain(self.body(otherwise, is_used)?))
            }
            (Kind::While, [test, body]) => {
                let mut forms = self.values([test])?;
                if !body.is_nil() {
                    forms.extend(self.body(body, false)?);
                }
                Text::form(Style::Block(1), "while", forms)
            }
            (Kind::Let(_), _) => self.bindings(expr, is_used)?,
            (Kind::Catch, [tag, body]) => {
                let tag = self.values([tag])?;
                self.with_body("catch", tag, body, is_used)?
            }
            (Kind::Protect, [cleanup, body]) => self.protection(cleanup, body, is_used)?,
            (Kind::Save(name), [body]) => self.with_body(name, Vec::new(), body, is_used)?,
            (Kind::ConditionCase { caught, conditions }, parts) => {
                self.condition_case(*caught, conditions, parts, is_used)?
            }
            (Kind::Lambda(signature), parts) => self.lambda(signature, parts)?,
            _ => return Err(self.vm.error("a jump has no structure")),
        };
        text.is_marked |= expr.origin.is_some() && expr.origin == self.marked;
        Ok(text)
    }

    fn assignment(&mut self, place: Storage, value: &Expr) -> Result<Text> {
        if let (Kind::Call("cons"), [item, list]) = (&value.kind, &value.parts[..])
            && list.kind == Kind::Get(place)
            && (self.marked.is_none() || list.origin != self.marked)
        {
            return Ok(Text::form(Style::Call, "push", [self.value(item)?, self.place(place)?]));
        }
        Ok(Text::form(Style::Call, "setq", [self.place(place)?, self.value(value)?]))
    }

    fn call(&mut self, name: &str, parts: &[Expr]) -> Result<Text> {
        let (head, arguments) = match (name, parts) {
            ("funcall", [Expr { kind: Kind::Constant(name), .. }, arguments @ ..]) if name.is_symbol() => {
                (self.object(*name)?, arguments)
            }
            ("car-safe", [whole]) if whole.is_pop() => {
                let mut text = Text::form(Style::Call, "pop", [self.value(&whole.parts[0])?]);
                text.is_marked = self.marked.is_some() && whole.any(&|node| node.origin == self.marked);
                return Ok(text);
            }
            _ => (Text::atom(name), parts),
        };
        Ok(Text::list(Style::Call, [head].into_iter().chain(self.values(arguments)?).collect()))
    }

    fn one_arm(&mut self, test: &Expr, then: &Expr, is_used: bool) -> Result<Text> {
        if is_used && matches!(then.kind, Kind::Call(_) | Kind::Get(_) | Kind::Constant(_) | Kind::Or) {
            let tests = if test.kind == Kind::And { &test.parts[..] } else { std::slice::from_ref(test) };
            return Ok(Text::form(Style::Call, "and", self.values(tests.iter().chain([then]))?));
        }
        let (name, test) = match reads_better_negated(test) {
            true => ("unless", self.values([&negated(test.clone())])?),
            false => ("when", self.values([test])?),
        };
        self.with_body(name, test, then, is_used)
    }

    fn cond(&mut self, mut expr: &Expr, is_used: bool) -> Result<Text> {
        let mut clauses = Vec::new();
        while !expr.is_nil() {
            let (test, body, rest) = match (&expr.kind, &expr.parts[..]) {
                (Kind::If, [test, then, otherwise]) => (self.value(test)?, then, Some(otherwise)),
                _ => (Text::atom("t"), expr, None),
            };
            clauses.push(self.clause(test, body, is_used)?);
            let Some(rest) = rest else { break };
            expr = rest;
        }
        Ok(Text::list(Style::Lines, [Text::atom("cond")].into_iter().chain(clauses).collect()))
    }

    fn clause(&mut self, head: Text, body: &Expr, is_used: bool) -> Result<Text> {
        let items: Vec<Text> = [head].into_iter().chain(self.body(body, is_used)?).collect();
        Ok(Text::list(if items.len() > 2 { Style::Lines } else { Style::Column }, items))
    }

    /// Nested `let`s become one `let*`, unless the order in which they bind could show.
    fn bindings(&mut self, mut expr: &Expr, is_used: bool) -> Result<Text> {
        let is_sequential = |expr: &Expr| matches!(&expr.kind, Kind::Let(places) if places.len() == 1 || expr.dynamic_bindings().next().is_none());
        let (mut uninterned, mut bindings, mut is_marked) = (Vec::new(), Vec::new(), false);
        let mut name = "let";
        while let (Kind::Let(places), [values @ .., body]) = (&expr.kind, &expr.parts[..]) {
            // No declaration at the top of the file could name these.
            for symbol in expr.dynamic_bindings().filter_map(Value::as_symbol) {
                if !symbol.is_interned(self.vm) {
                    uninterned.push(symbol);
                }
            }
            is_marked |= expr.origin.is_some() && expr.origin == self.marked;
            for (&place, value) in places.iter().zip(values) {
                bindings.push((place, value));
            }
            let goes_on = is_sequential(expr) && is_sequential(body);
            expr = body;
            if !goes_on {
                break;
            }
            name = "let*";
        }
        let declared = self.objects(uninterned.into_iter().map(Value::from))?;
        let mut texts = Vec::new();
        for (place, value) in bindings {
            texts.push(Text::list(Style::Call, vec![self.place(place)?, self.value(value)?]));
        }
        let texts = [Text::list(Style::Lines, texts)].into_iter().chain(self.body(expr, is_used)?);
        let mut text = Text::form(Style::Block(1), name, texts);
        text.is_marked = is_marked;
        if declared.is_empty() {
            return Ok(text);
        }
        let declarations = declared.into_iter().map(|name| Text::form(Style::Call, "defvar", [name]));
        Ok(Text::form(Style::Block(0), "progn", declarations.chain([text])))
    }

    fn protection(&mut self, cleanup: &Expr, body: &Expr, is_used: bool) -> Result<Text> {
        let protected = |body: Text, cleanup: Vec<Text>| {
            Text::form(Style::Lead(0), "unwind-protect", [body].into_iter().chain(cleanup)).broken()
        };
        match (&cleanup.kind, &cleanup.parts[..]) {
            (Kind::Lambda(signature), [.., forms])
                if signature.parameters.is_empty() && signature.oclosure.is_none() =>
            {
                Ok(protected(self.form(body, is_used)?, self.body(forms, false)?))
            }
            (Kind::Let(places), [values @ .., function]) if cleanup.dynamic_bindings().next().is_none() => {
                let inner = Kind::Protect.of([function.clone(), body.clone()]);
                self.form(&Expr::bind(places.iter().copied().zip(values.iter().cloned()), inner), is_used)
            }
            (Kind::Constant(name), _) if name.is_symbol() => {
                let call = Kind::Call("funcall").of([cleanup.clone()]);
                Ok(protected(self.form(body, is_used)?, self.values([&call])?))
            }
            _ => Err(self.vm.error("a cleanup is not a function that is known")),
        }
    }

    fn condition_case(
        &mut self,
        caught: Var,
        conditions: &[Value],
        parts: &[Expr],
        is_used: bool,
    ) -> Result<Text> {
        let name = if self.variables[caught].reads == 0 { "nil".into() } else { self.name(caught, false) };
        let has_success = parts[1].kind != Kind::Unchanged;
        let mut items = vec![Text::atom(name), self.form(&parts[0], is_used || has_success)?];
        for (conditions, handler) in conditions.iter().zip(&parts[2..]) {
            let mut names = self.objects(conditions.items())?;
            let head = match names.len() {
                0 => self.object(*conditions)?,
                1 => names.remove(0),
                _ => Text::list(Style::Column, names),
            };
            items.push(self.clause(head, handler, is_used)?);
        }
        if has_success {
            items.push(self.clause(Text::atom(":success"), &parts[1], is_used)?);
        }
        Ok(Text::form(Style::Lead(1), "condition-case", items).broken())
    }

    fn lambda(&mut self, signature: &Signature, parts: &[Expr]) -> Result<Text> {
        let Some((kind, slots)) = &signature.oclosure else {
            let rest = self.function(signature, parts)?;
            return Ok(Text::form(
                if rest.len() > 2 { Style::Block(1) } else { Style::Body(1) },
                "lambda",
                rest,
            ));
        };
        let (kind, mut bindings) = (self.object(*kind)?.quoted(), Vec::new());
        for (&slot, value) in slots.iter().zip(&parts[2..]) {
            bindings
                .push(Text::list(Style::Call, vec![self.place(Storage::Local(slot))?, self.value(value)?]));
        }
        let head = [kind, Text::list(Style::Column, bindings), Text::atom("nil")];
        Ok(Text::form(
            Style::Block(4),
            "oclosure--lambda",
            head.into_iter().chain(self.function(signature, parts)?),
        ))
    }

    /// The parameter list, and all that follows it.
    fn function(&mut self, signature: &Signature, parts: &[Expr]) -> Texts {
        let (arity, mut words) = (signature.arity, Vec::new());
        for (index, &parameter) in (0..).zip(&signature.parameters) {
            if index == arity.required + arity.optional {
                words.push("&rest".to_string());
            } else if index == arity.required {
                words.push("&optional".to_string());
            }
            words.push(self.name(parameter, true));
        }
        // The compiler adds the usual `(fn ...)` by itself.
        let shown = words.iter().map(|word| match word.strip_prefix('_') {
            _ if word.starts_with('&') => format!(" {word}"),
            bare => format!(" {}", bare.unwrap_or(word).to_uppercase()),
        });
        let usual = format!("(fn{})", shown.collect::<String>());
        let mut texts = vec![Text::list(Style::Column, words.into_iter().map(Text::atom).collect())];
        match (&parts[0].kind, &signature.usage) {
            (Kind::Documentation(text), Some(usage)) if *usage != usual => {
                texts.push(Text::atom(doc_string(&format!("{text}\n\n{usage}"))))
            }
            (Kind::Documentation(_), _) => texts.push(self.value(&parts[0])?),
            _ if parts[0].is_nil() => {}
            _ => texts.push(Text::form(Style::Call, ":documentation", self.values([&parts[0]])?)),
        }
        texts.extend(self.values(Some(&parts[1]).filter(|interactive| !interactive.is_nil()))?);
        texts.extend(self.body(&parts[parts.len() - 1], true)?);
        for parameter in &signature.parameters {
            self.taken.remove(&self.names[parameter]);
        }
        Ok(texts)
    }
}
