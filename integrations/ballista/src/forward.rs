//! Ballista's and DataFusion's traits are wide, and a wrapper changes few of their methods.

/// Implements methods by calling those of a field.
macro_rules! forward {
    (to $field:ident; $(fn $name:ident(&self $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {
        $(fn $name(&self $(, $argument: $type)*) -> $result { self.$field.$name($($argument),*) })*
    };
    (to $field:ident; $(fn $name:ident(&mut self $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {
        $(fn $name(&mut self $(, $argument: $type)*) -> $result { self.$field.$name($($argument),*) })*
    };
}

pub(crate) use forward;
