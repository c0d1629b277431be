//! Tool arguments: their schemas, and reading them the way that models write them.

use colony::Problem;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Arguments;

pub const RESUME_KEY: &str = "resumeKey";

/// A tool's description, and the schema of its arguments.
pub fn schema<T: JsonSchema>() -> (String, Arguments) {
    let generator = SchemaSettings::draft2020_12()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = generator.into_generator().into_root_schema_for::<T>().to_value();
    simplify(&mut schema);
    schema["properties"][RESUME_KEY] =
        json!({ "type": "string", "description": "From join: act as that agent." });
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.shift_remove("title");
    let description = schema.shift_remove("description").and_then(|text| text.as_str().map(String::from));
    (description.unwrap_or_default(), schema)
}

/// Takes out what strict clients choke on: unions with null, and formats such as `uint32`.
fn simplify(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else { return };
    object.retain(|keyword, _| !["format", "default"].contains(&keyword.as_str()));
    if let Some(Value::Array(types)) = object.get("type") {
        object["type"] = types[0].clone();
    }
    if let Some(Value::String(description)) = object.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    object.get_mut("items").into_iter().for_each(simplify);
    object
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|all| all.values_mut())
        .for_each(simplify);
}

/// Drops nulls, and accepts a number, a flag or a list that has arrived as a string.
pub fn coerce(arguments: &mut Arguments, schema: &Arguments) {
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in arguments {
        if let Some(schema) =
            schema.get("properties").and_then(|properties| properties.get(name)?.as_object())
        {
            coerce_value(value, schema);
        }
    }
}

fn coerce_value(value: &mut Value, schema: &Arguments) {
    let expected = schema.get("type").and_then(Value::as_str).unwrap_or("string");
    if let Some(text) = value.as_str().filter(|_| expected != "string") {
        let parsed = serde_json::from_str(text)
            .ok()
            .filter(|parsed: &Value| expected != "array" || parsed.is_array() || parsed.is_object());
        *value = parsed.unwrap_or_else(|| text.into());
    }
    if expected == "array" && !value.is_array() {
        *value = Value::Array(vec![value.take()]);
    }
    match (value, schema.get("items").and_then(Value::as_object)) {
        (Value::Array(items), Some(schema)) => items.iter_mut().for_each(|item| coerce_value(item, schema)),
        (Value::Object(fields), _) => coerce(fields, schema),
        _ => {}
    }
}

pub fn parse<T: DeserializeOwned>(arguments: Arguments) -> Result<T, Problem> {
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        Problem::validation(colony::text::line(&error.to_string()))
            .then("call it again with the arguments that its schema lists")
    })
}
