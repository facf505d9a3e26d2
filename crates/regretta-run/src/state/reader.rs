//! Reads a stored type from JSON whose syntax has been checked.
//!
//! `serde_json` would compile its parser into every stored type, and a second reader of each struct for a list of its
//! fields. That was a quarter of this crate's code. Here a type only calls a few shared functions, so none of them may
//! be inlined. What has no fixed type is still left to `serde_json`.

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor};
use serde_json::value::RawValue;
use serde_json::{Error, Result};

/// As deep as `serde_json` goes, so that no file overflows the stack.
const MAX_DEPTH: u32 = 128;

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let mut reader = Reader { rest: json, depth: 0, unescaped: String::new() };
    T::deserialize(&mut reader).map_err(|error| placed(error, json.len() - reader.rest.len()))
}

fn placed(error: Error, byte: usize) -> Error {
    Error::custom(format_args!("{error}, near byte {byte} of its part"))
}

struct Reader<'a> {
    rest: &'a str,
    depth: u32,
    unescaped: String,
}

impl<'a> Reader<'a> {
    /// Moves to the next value or closing bracket, and returns its first byte.
    #[inline(never)]
    fn peek(&mut self) -> Option<u8> {
        let is_between = |byte: &u8| matches!(byte, b',' | b':' | ..=b' ');
        self.rest = &self.rest[self.rest.bytes().take_while(is_between).count()..];
        self.rest.bytes().next()
    }

    /// Passes over a word if it is next.
    #[inline(never)]
    fn take(&mut self, word: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        Error::custom(format_args!("expected {what}, and found `{:.20}`", self.rest))
    }

    #[inline(never)]
    fn open(&mut self, bracket: &str) -> Result<()> {
        self.depth += 1;
        match self.take(bracket) {
            _ if self.depth > MAX_DEPTH => Err(Error::custom("its values are nested too deeply")),
            true => Ok(()),
            false => Err(self.expected(bracket)),
        }
    }

    #[inline(never)]
    fn close(&mut self, bracket: &str) -> Result<()> {
        self.depth -= 1;
        if self.take(bracket) { Ok(()) } else { Err(self.expected(bracket)) }
    }

    /// The next value, as it is written.
    #[inline(never)]
    fn raw(&mut self) -> Result<&'a str> {
        self.peek();
        let raw: &RawValue =
            de::Deserialize::deserialize(&mut serde_json::Deserializer::from_str(self.rest))?;
        self.rest = &self.rest[raw.get().len()..];
        Ok(raw.get())
    }

    #[inline(never)]
    fn text(&mut self) -> Result<&str> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a text"));
        }
        let inside = &self.rest[1..];
        match memchr::memchr2(b'"', b'\\', inside.as_bytes()).map(|end| inside.split_at(end)) {
            Some((text, rest)) if rest.starts_with('"') => {
                self.rest = &rest[1..];
                Ok(text)
            }
            _ => {
                self.unescaped = serde_json::from_str(self.raw()?)?;
                Ok(&self.unescaped)
            }
        }
    }

    /// An object's key has its digits in quotes.
    #[inline(never)]
    fn integer<T: std::str::FromStr>(&mut self) -> Result<T> {
        let is_key = self.peek() == Some(b'"');
        let inside = &self.rest[usize::from(is_key)..];
        let (digits, rest) =
            inside.split_at(inside.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-')).count());
        let rest = if is_key { rest.strip_prefix("\":") } else { Some(rest) };
        let read = digits.parse().ok().zip(rest.filter(|rest| is_key || !rest.starts_with(['.', 'e', 'E'])));
        let (integer, rest) = read.ok_or_else(|| self.expected(std::any::type_name::<T>()))?;
        self.rest = rest;
        Ok(integer)
    }

    #[inline(never)]
    fn float<T: fast_float2::FastFloat + Into<f64>>(&mut self) -> Result<T> {
        self.peek();
        let read = fast_float2::parse_partial::<T, _>(self.rest)
            .ok()
            .filter(|(float, _)| (*float).into().is_finite());
        let (float, length) = read.ok_or_else(|| self.expected("a number"))?;
        self.rest = &self.rest[length..];
        Ok(float)
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $read:ident,)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.$read()?)
        }
    )*};
}

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = Error;

    numbers! {
        deserialize_u8 visit_u8 integer, deserialize_u16 visit_u16 integer,
        deserialize_u32 visit_u32 integer, deserialize_u64 visit_u64 integer,
        deserialize_i8 visit_i8 integer, deserialize_i16 visit_i16 integer,
        deserialize_i32 visit_i32 integer, deserialize_i64 visit_i64 integer,
        deserialize_u128 visit_u128 integer, deserialize_i128 visit_i128 integer,
        deserialize_f32 visit_f32 float, deserialize_f64 visit_f64 float,
    }

    serde::forward_to_deserialize_any!(<V: Visitor<'a>> char bytes byte_buf unit unit_struct);

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        serde_json::Deserializer::from_str(self.raw()?).deserialize_any(visitor)
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let is_true = self.take("true");
        if is_true || self.take("false") {
            visitor.visit_bool(is_true)
        } else {
            Err(self.expected("true or false"))
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.raw().and_then(|_| visitor.visit_unit())
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.take("null") { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    #[inline(never)]
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.open("[")?;
        visitor.visit_seq(Entries { reader: self, closes: true })
    }

    /// A tuple's visitor does not look for its end, or else does so for each field that has a default.
    #[inline(never)]
    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.open("[")?;
        let tuple = visitor.visit_seq(Entries { reader: self, closes: false })?;
        self.close("]").and(Ok(tuple))
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    #[inline(never)]
    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.open("{")?;
        visitor.visit_map(Entries { reader: self, closes: true })
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    /// A variant is its name alone, or an object with that one key.
    #[inline(never)]
    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let has_value = self.peek() == Some(b'{');
        if has_value {
            self.open("{")?;
        }
        let variant = visitor.visit_enum(Variant { reader: self, has_value })?;
        if has_value { self.close("}").and(Ok(variant)) } else { Ok(variant) }
    }
}

/// What is left of a list or of an object.
struct Entries<'r, 'a> {
    reader: &'r mut Reader<'a>,
    /// Whether to pass over its closing bracket on coming to it.
    closes: bool,
}

impl Entries<'_, '_> {
    #[inline(never)]
    fn has_ended(&mut self) -> bool {
        let has_ended = matches!(self.reader.peek(), Some(b']' | b'}'));
        if has_ended && self.closes {
            self.reader.rest = &self.reader.rest[1..];
            self.reader.depth -= 1;
        }
        has_ended
    }
}

impl<'a> de::SeqAccess<'a> for Entries<'_, 'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.has_ended() { Ok(None) } else { seed.deserialize(&mut *self.reader).map(Some) }
    }
}

impl<'a> de::MapAccess<'a> for Entries<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }
}

struct Variant<'r, 'a> {
    reader: &'r mut Reader<'a>,
    has_value: bool,
}

impl<'r, 'a> Variant<'r, 'a> {
    fn value(self) -> Result<&'r mut Reader<'a>> {
        if self.has_value { Ok(self.reader) } else { Err(self.reader.expected("a variant's value")) }
    }
}

impl<'a> de::EnumAccess<'a> for Variant<'_, 'a> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(&mut *self.reader)?, self))
    }
}

impl<'a> de::VariantAccess<'a> for Variant<'_, 'a> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.value()?)
    }

    fn tuple_variant<V: Visitor<'a>>(self, length: usize, visitor: V) -> Result<V::Value> {
        self.value()?.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'a>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.value()?.deserialize_map(visitor)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Serialize};

    use super::parse;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Bare,
        One(Option<bool>),
        Two(i64, f32),
        Short(u8, #[serde(default)] u8, #[serde(default)] u8),
        Named { inner: Vec<Shape>, by_number: BTreeMap<i32, [f64; 2]>, free: serde_json::Value, text: String },
    }

    #[test]
    fn it_reads_what_serde_json_writes() {
        let floats = (0..5000u64).map(|step| f64::from_bits(step.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        let shape = Shape::Named {
            inner: vec![Shape::Bare, Shape::One(None), Shape::One(Some(false)), Shape::Two(i64::MIN, 0.1)],
            by_number: (-9..)
                .zip(floats.filter(|float| float.is_finite()).map(|float| [float, 5e-324]))
                .collect(),
            free: serde_json::json!({"a": [1, "]", {}], "b": null}),
            text: "a \"b\", é: \\\n\u{1}".to_owned(),
        };
        for json in [serde_json::to_string(&shape), serde_json::to_string_pretty(&shape)] {
            assert_eq!(parse::<Shape>(&json.unwrap()).unwrap(), shape);
        }
        assert_eq!(
            parse::<Vec<Shape>>(r#"[{"Short":[1]},"Bare"]"#).unwrap(),
            [Shape::Short(1, 0, 0), Shape::Bare]
        );
    }

    #[test]
    fn it_refuses_values_of_another_type() {
        let deep = r#"{"Named":{"inner":["#.repeat(10_000);
        let values = [
            "[1.5,1]",
            "[1e3,1]",
            r#"["1",1]"#,
            "[9223372036854775808,1]",
            "[1,1e99]",
            "[1,null]",
            "[1]",
            "[1,1,1]",
            "{}",
        ];
        let twos = values.map(|value| format!(r#"{{"Two":{value}}}"#));
        for json in twos.iter().map(String::as_str).chain([
            r#""One""#,
            r#"{"Bare":1}"#,
            r#"{"One":0}"#,
            "7",
            "",
            &deep,
        ]) {
            assert!(parse::<Shape>(json).is_err(), "{json:.40}");
        }
    }
}
