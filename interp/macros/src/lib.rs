//! The attribute that declares a primitive.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{FnArg, Ident, ItemFn, LitInt, LitStr, Token, Type, parse_macro_input};

/// Declares a function as the Lisp primitive of the given name.
///
/// The signature gives the arity and the type checks: an optional context (`&Leaf`, `&mut Leaf`, `&mut Attempt` or
/// `&mut Vm`), required arguments (`FromValue`), optional ones (`Option<T>` with `None` for nil, `OrNil`, or `bool`
/// for a flag), and last `&[Value]` for the rest. The result is any `IntoValue`, or a `Result` of one.
///
/// An argument that stands for a symbol arrives as that symbol, unless the crate's root has a true `KEEPS_SYMBOL_POSITIONS`.
///
/// After the name may stand:
/// - `reads`: it changes no object. Traces call it directly and keep what they know of the heap.
/// - `writes(CONSES, ...)`: the same, but for the named `lisp_vm::regions`. With none, it changes only extensions.
/// - `special(N)`: a special form of at least N arguments. It receives them as one unevaluated list.
///
/// With no declaration a primitive may do anything. One that declares its effects cannot take a `Vm`, and the
/// stress mode checks what it writes. It must fail before it changes anything: a trace calls it again the general
/// way to raise the error.
#[proc_macro_attribute]
pub fn primitive(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let declaration = parse_macro_input!(attribute as Declaration);
    let function = parse_macro_input!(item as ItemFn);
    expand(&declaration, &function).into()
}

struct Declaration {
    name: LitStr,
    writes: Option<Vec<Ident>>,
    only_reads: bool,
    special: Option<LitInt>,
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut declaration =
            Declaration { name: input.parse()?, writes: None, only_reads: false, special: None };
        if input.parse::<Option<Token![,]>>()?.is_none() {
            return Ok(declaration);
        }
        let word: Ident = input.parse()?;
        let inner;
        match word.to_string().as_str() {
            "reads" => (declaration.writes, declaration.only_reads) = (Some(Vec::new()), true),
            "writes" => {
                syn::parenthesized!(inner in input);
                let regions = Punctuated::<Ident, Token![,]>::parse_terminated(&inner)?;
                declaration.writes = Some(regions.into_iter().collect());
            }
            "special" => {
                syn::parenthesized!(inner in input);
                declaration.special = Some(inner.parse()?);
            }
            _ => return Err(syn::Error::new(word.span(), "expected `reads`, `writes(..)` or `special(N)`")),
        }
        Ok(declaration)
    }
}

fn expand(declaration: &Declaration, function: &ItemFn) -> Tokens {
    let (mut required, mut position, mut has_rest) = (0usize, 0usize, false);
    let (mut conversions, mut arguments) = (Vec::new(), Vec::new());
    let (mut may_write, mut is_attempt) = (false, false);
    let convert = if declaration.writes.is_some() { quote!(check) } else { quote!(argument) };
    for input in &function.sig.inputs {
        let FnArg::Typed(input) = input else { continue };
        let local = quote::format_ident!("argument{position}");
        match &*input.ty {
            Type::Reference(reference) if matches!(*reference.elem, Type::Slice(_)) => {
                has_rest = true;
                arguments.push(quote!(args.get(#position..).unwrap_or(&[])));
                continue;
            }
            Type::Reference(reference) => {
                let is_named =
                    |name| matches!(&*reference.elem, Type::Path(path) if path.path.is_ident(name));
                (may_write, is_attempt) = (reference.mutability.is_some(), is_named("Attempt"));
                let is_shared = declaration.only_reads && is_named("Leaf");
                arguments.push(if is_shared { quote!(&**vm) } else { quote!(vm) });
                continue;
            }
            Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "Option") => {
                conversions.push(
                    quote!(let #local = match args.get(#position).and_then(|value| value.non_nil()) {
                    Some(value) => Some(vm.#convert(value)?),
                    None => None,
                };),
                );
            }
            Type::Path(path) if path.path.is_ident("OrNil") => {
                conversions.push(quote!(let #local = args.get(#position).copied().unwrap_or(::lisp_vm::NIL);))
            }
            Type::Path(path) if path.path.is_ident("bool") => conversions
                .push(quote!(let #local = args.get(#position).is_some_and(|flag| flag.is_non_nil());)),
            _ => {
                required += 1;
                conversions.push(quote!(let #local = vm.#convert(args[#position])?;));
            }
        }
        arguments.push(quote!(#local));
        position += 1;
    }
    let (min, max) = match &declaration.special {
        Some(min) => (quote!(#min), quote!(Unevaluated)),
        None if has_rest => (quote!(#required), quote!(Many)),
        None => (quote!(#required), quote!(Fixed(#position))),
    };
    let (name, callee) = (&declaration.name, &function.sig.ident);
    let direct = match &declaration.writes {
        Some(regions) => quote!({
            const WRITES: u32 = 0 #(| ::lisp_vm::regions::#regions)*;
            extern "C" fn call_directly(vm: &mut ::lisp_vm::Vm, args: ::lisp_vm::DirectArgs) -> u64 {
                vm.call_directly::<#is_attempt, #may_write>(&PRIMITIVE, call_with_slice, args)
            }
            Some(::lisp_vm::Direct::new(#name, call_directly, WRITES))
        }),
        None => quote!(None),
    };
    // A direct call of a small primitive should cost one native call.
    let (context, general, inlining) = match declaration.writes {
        Some(_) => (quote!(Attempt), quote!(|vm, args| call_with_slice(vm, args)), quote!(#[inline(always)])),
        None => (quote!(Vm), quote!(call_with_slice), quote!()),
    };
    quote! {
        #function
        const _: () = {
            #[allow(unused_variables)]
            #inlining
            fn call_with_slice(
                vm: &mut ::lisp_vm::#context,
                args: &[::lisp_vm::Value],
            ) -> ::lisp_vm::Result<::lisp_vm::Value> {
                // The inner import hides the outer, if the crate has the constant.
                #[allow(unused_imports)]
                let keeps_positions = {
                    use ::lisp_vm::crate_defaults::*;
                    {
                        use crate::*;
                        KEEPS_SYMBOL_POSITIONS
                    }
                };
                let bare = if keeps_positions { None } else { vm.bare_arguments(args) };
                let args = bare.as_ref().map_or(args, |bare| bare.as_slice());
                #(#conversions)*
                let result = #callee(#(#arguments),*);
                ::lisp_vm::IntoResult::into_result(result, vm)
            }
            #[::lisp_vm::linkme::distributed_slice(::lisp_vm::PRIMITIVES)]
            #[linkme(crate = ::lisp_vm::linkme)]
            static PRIMITIVE: ::lisp_vm::Primitive = ::lisp_vm::Primitive {
                name: #name,
                min_args: #min,
                max_args: ::lisp_vm::MaxArgs::#max,
                direct: #direct,
                function: #general,
            };
        };
    }
}
