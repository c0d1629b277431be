/// Words in the names of models and agent programs, and who makes those.
const MAKERS: [(&str, &[&str]); 9] = [
    ("anthropic", &["claude", "opus", "sonnet", "haiku"]),
    ("google", &["gemini", "gemma"]),
    ("deepseek", &[]),
    ("alibaba", &["qwen", "qwq"]),
    ("meta", &["llama", "codellama"]),
    ("mistral", &["mixtral", "codestral", "devstral", "magistral"]),
    ("zhipu", &["glm"]),
    ("moonshot", &["kimi"]),
    ("openai", &["gpt", "chatgpt", "codex", "o"]),
];

/// Its maker if that is known, and otherwise the first word of its own name.
pub fn family_of(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or_default().to_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let maker =
        MAKERS.iter().find(|(maker, names)| words.iter().any(|word| word == maker || names.contains(word)));
    maker.map(|(maker, _)| maker).or(words.first()).copied().unwrap_or_default().to_owned()
}

#[cfg(test)]
#[test]
fn names_of_one_maker_share_a_family() {
    for (one, other) in [
        ("us.anthropic.claude-sonnet-4", "Opus 4"),
        ("openai/gpt-oss-120b", "o3"),
        ("gemma3:27b", "gemini-pro"),
    ] {
        assert_eq!(family_of(one), family_of(other));
        assert_ne!(family_of(one), family_of("Qwen2.5-Coder"));
    }
}
