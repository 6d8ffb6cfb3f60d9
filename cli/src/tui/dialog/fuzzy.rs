//! Ranks a picker's entries against what has been typed, as the page's palette does.

/// Higher is better; `None` if some word of the query is not in the text, not even with gaps.
pub fn score(query: &str, text: &str) -> Option<usize> {
    let text = text.to_lowercase();
    let of_word = |word: &str| match text.find(word) {
        Some(0) => Some(300),
        Some(at) if text[..at].ends_with(char::is_alphanumeric) => Some(100 - at.min(50)),
        Some(at) => Some(200 - at.min(50)),
        None => {
            let mut rest = text.chars();
            word.chars().all(|letter| rest.any(|other| other == letter)).then_some(0)
        }
    };
    query.to_lowercase().split_whitespace().map(of_word).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_counts_most_and_then_the_start_of_a_word() {
        let scores = ["Dev server", "my dev", "mydev", "d-e-v", "ved"].map(|it| score("DEV", it));
        assert!(scores.is_sorted_by(|better, worse| better > worse), "{scores:?}");
        assert_eq!(scores[4], None);
        assert_eq!(score("dev api", "dev web"), None);
    }
}
