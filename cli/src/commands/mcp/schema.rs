//! A tool's description and input schema, from the definition of its method's parameters.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// The doc comment of `Params`, and its JSON schema with all subschemas inlined.
pub fn of<Params: JsonSchema>() -> (String, JsonObject) {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(RecursiveTransform(simplify));
    let mut schema = settings.into_generator().into_root_schema_for::<Params>();
    let mut schema = std::mem::take(schema.ensure_object());
    schema.entry("properties").or_insert_with(|| JsonObject::new().into());
    let description = schema.remove("description");
    (description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(), schema)
}

/// Keeps to the part of JSON Schema that every model's API takes: one type to a value, and no
/// formats of Rust's. An argument that may be null may as well be left out.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("title");
    schema.remove("format");
    if let Some(Value::Array(choices)) = schema.get("anyOf")
        && let [Value::Object(only), null] = choices.as_slice()
        && null["type"] == "null"
    {
        for (name, value) in only.clone() {
            schema.entry(name).or_insert(value);
        }
        schema.remove("anyOf");
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only, null] = types.as_slice()
        && null == "null"
    {
        schema.insert("type".to_owned(), only.clone());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
