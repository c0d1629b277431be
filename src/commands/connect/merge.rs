//! Adds settings to a file, and leaves the rest of it, with its comments, as it is.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, TableLike};

/// The entry that is replaced whole, since what an older one says would contradict the new.
const OWN: &str = "firetrident";

pub fn into(old: &str, wanted: &Value, is_toml: bool) -> Result<String, String> {
    let (text, wanted) =
        (old.trim_start_matches('\u{feff}'), wanted.as_object().cloned().unwrap_or_default());
    let merged = if is_toml {
        let mut document: DocumentMut =
            text.parse().map_err(|cause: toml_edit::TomlError| cause.message().to_owned())?;
        merge_toml(document.as_table_mut(), &wanted)?;
        let merged = document.to_string();
        if text.contains("\r\n") { merged.replace("\r\n", "\n").replace('\n', "\r\n") } else { merged }
    } else {
        let root = CstRootNode::parse(text, &Default::default()).map_err(|cause| cause.to_string())?;
        merge_json(&root.object_value_or_create().ok_or("it does not hold an object")?, &wanted)?;
        root.to_string()
    };
    Ok(format!("{}{merged}", &old[..old.len() - text.len()]))
}

fn merge_json(object: &CstObject, wanted: &Map<String, Value>) -> Result<(), String> {
    for (key, value) in wanted {
        match (value, object.get(key)) {
            (_, None) => drop(object.append(key, input(value))),
            (Value::Object(inner), Some(_)) if key != OWN => {
                merge_json(&object.object_value(key).ok_or(format!("{key} is not an object"))?, inner)?
            }
            (Value::Array(items), Some(_)) => {
                let list = object.array_value(key).ok_or(format!("{key} is not a list"))?;
                let is_there = list.to_string().contains(&format!("\"{}\"", web::connect::HOOK));
                items.iter().filter(|_| !is_there).for_each(|item| drop(list.append(input(item))));
            }
            (_, Some(field)) if field.value().and_then(|it| it.to_serde_value()).as_ref() == Some(value) => {}
            (_, Some(field)) => field.set_value(input(value)),
        }
    }
    Ok(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

fn merge_toml(table: &mut dyn TableLike, wanted: &Map<String, Value>) -> Result<(), String> {
    for (key, value) in wanted {
        if let Value::Object(inner) = value {
            let mut empty = toml_edit::Table::new();
            empty.set_implicit(true);
            table
                .get_mut(key)
                .and_then(toml_edit::Item::as_table_like_mut)
                .filter(|_| key == OWN)
                .into_iter()
                .for_each(TableLike::clear);
            let item = table.entry(key).or_insert(empty.into());
            merge_toml(item.as_table_like_mut().ok_or(format!("{key} is not a table"))?, inner)?;
        } else {
            table.insert(key, toml_edit::value(value.as_str().unwrap_or_default()));
        }
    }
    Ok(())
}
