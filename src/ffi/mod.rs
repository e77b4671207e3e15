//! The boundary: two thin skins, for C and for Java, over one safe layer of handles.

#[allow(unsafe_code)]
mod c;
mod handles;
#[allow(unsafe_code)]
mod jni;
