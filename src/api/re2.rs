//! Regular expressions as RE2 reads them, which is how istiod checks them and Envoy runs them.
//!
//! The `regex` crate has another syntax, and its `\d`, `\w` and `\b` cover Unicode. So an expression is parsed here by
//! RE2's rules, and the crate only runs a translation.

use regex::Regex;

/// The longest expression that istiod takes.
pub(crate) const LONGEST: usize = 1024;
const MOST_REPEATS: u32 = 1000;

const ASCII_CLASSES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
const CATEGORIES: &str =
    "Any C Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs";
/// Any other name of four letters is an abbreviation, which only the crate knows.
const SHORT_SCRIPTS: &str = "Ahom Cham Kawi Lisu Miao Modi Newa Thai Toto";

/// An error says what RE2 finds wrong.
type Parsed<T> = Result<T, &'static str>;

/// Matches whole values, as Envoy does.
pub(crate) fn compile(pattern: &str) -> Parsed<Regex> {
    let translated: String = tokens(pattern)?.into_iter().map(|token| token.translated).collect();
    build(&translated)
}

/// What RE2 finds wrong with an expression, without the cost of compiling it.
pub(crate) fn check(pattern: &str) -> Parsed<()> {
    tokens(pattern).map(drop)
}

/// An expression for a path and any query after it, from one for the path alone.
pub(crate) fn with_any_query(pattern: &str) -> Parsed<String> {
    const QUERY: &str = r"(?:\?.*)?";
    let mut path = String::new();
    for Token { kind, source, translated } in tokens(pattern)? {
        if kind == TokenKind::End {
            path += &format!("(?:{QUERY}$)");
        } else if kind == TokenKind::Character
            && let class = build(&translated)?
            && class.is_match("?")
        {
            // The path's expression must not read on into the query.
            let others: String = ('!'..='~').filter(|c| !class.is_match(&c.to_string())).collect();
            path += &format!("[^?{}]", regex::escape(&others));
        } else {
            path += &source;
        }
    }
    Ok(format!("(?:{path}){QUERY}"))
}

fn build(translated: &str) -> Parsed<Regex> {
    Regex::new(&format!("^(?:{translated})$")).map_err(|_| "it is too large")
}

struct Token {
    kind: TokenKind,
    /// In RE2's syntax.
    source: String,
    /// In the crate's.
    translated: String,
}

#[derive(Clone, Copy, PartialEq)]
enum TokenKind {
    /// A literal or a class.
    Character,
    /// `$` or `\z`.
    End,
    Repetition,
    Other,
}

/// The state within one pair of parentheses.
#[derive(Clone, Copy, Default)]
struct Group {
    ignores_case: bool,
    is_multiline: bool,
    dot_takes_newline: bool,
    /// The product of the repetition counts within what came last. `None` if there is nothing to repeat.
    last_repeats: Option<u32>,
    most_repeats: u32,
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    /// Between `\Q` and `\E`.
    is_quoting: bool,
    group: Group,
    outer_groups: Vec<Group>,
}

fn tokens(pattern: &str) -> Parsed<Vec<Token>> {
    if pattern.len() > LONGEST {
        return Err("it is too large");
    }
    let mut parser = Parser { rest: pattern, ..Parser::default() };
    let mut tokens = Vec::new();
    let mut follows_repetition = false;
    while !parser.rest.is_empty() {
        if parser.eat(if parser.is_quoting { r"\E" } else { r"\Q" }) {
            (parser.is_quoting, follows_repetition) = (!parser.is_quoting, false);
            continue;
        }
        let before = parser.rest;
        let (kind, translated) = parser.token()?;
        if kind == TokenKind::Repetition && follows_repetition {
            return Err("a repetition of a repetition needs a group");
        }
        follows_repetition = kind == TokenKind::Repetition;
        let source = &before[..before.len() - parser.rest.len()];
        let source = if parser.is_quoting || source == "{" { regex::escape(source) } else { source.to_owned() };
        tokens.push(Token { kind, source, translated });
    }
    if parser.outer_groups.is_empty() { Ok(tokens) } else { Err("a ( is not closed") }
}

fn code_point(value: u32) -> String {
    // No text has a surrogate, nor the unassigned code point before them.
    format!(r"\x{{{:X}}}", char::from_u32(value).map_or(0xD7FF, u32::from))
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

fn is_script(name: &str) -> bool {
    let is_capitalised = |word: &str| {
        let rest = word.strip_prefix(|c: char| c.is_ascii_uppercase());
        rest.is_some_and(|rest| rest.chars().all(|c| c.is_ascii_lowercase()))
    };
    (name.split('_').all(is_capitalised) || name == "SignWriting")
        && (name.len() != 4 || is_listed(SHORT_SCRIPTS, name))
        && build(&format!(r"\p{{sc={name}}}")).is_ok()
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    fn next_char(&mut self) -> Parsed<char> {
        let c = self.rest.chars().next().ok_or("it ends in the middle of a class, a group or an escape")?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn token(&mut self) -> Parsed<(TokenKind, String)> {
        if self.is_quoting {
            let literal = code_point(self.next_char()?.into());
            return Ok(self.character(&literal));
        }
        if let Some((least, most)) = self.repetition() {
            return Ok((TokenKind::Repetition, self.repeat(least, most)?));
        }
        if let Some(assertion) = self.assertion() {
            self.group.last_repeats = Some(1);
            return Ok(assertion);
        }
        if self.eat("(") {
            return Ok((TokenKind::Other, self.open_group()?.to_owned()));
        }
        if self.eat(")") {
            let repeats = self.group.most_repeats.max(1);
            self.group = self.outer_groups.pop().ok_or("a ) closes no group")?;
            self.set_last_repeats(repeats);
            return Ok((TokenKind::Other, ")".to_owned()));
        }
        if self.eat("|") {
            self.group.last_repeats = None;
            return Ok((TokenKind::Other, "|".to_owned()));
        }
        let class = if self.eat(".") {
            if self.group.dot_takes_newline { "(?s:.)" } else { "." }.to_owned()
        } else if self.eat("[") {
            self.bracketed_class()?
        } else if let Some(class) = self.escaped_class()? {
            class
        } else {
            code_point(self.literal()?)
        };
        Ok(self.character(&class))
    }

    fn character(&mut self, class: &str) -> (TokenKind, String) {
        self.group.last_repeats = Some(1);
        (TokenKind::Character, if self.group.ignores_case { format!("(?i:{class})") } else { class.to_owned() })
    }

    fn assertion(&mut self) -> Option<(TokenKind, String)> {
        let source = ["^", "$", r"\A", r"\z", r"\b", r"\B"].into_iter().find(|source| self.eat(source))?;
        let kind = if matches!(source, "$" | r"\z") { TokenKind::End } else { TokenKind::Other };
        Some((kind, format!("(?{}-u:{source})", if self.group.is_multiline { "m" } else { "" })))
    }

    /// Its bounds. Braces that hold anything but bounds stand for themselves.
    fn repetition(&mut self) -> Option<(u32, Option<u32>)> {
        let mut operators = [("*", 0, None), ("+", 1, None), ("?", 0, Some(1))].into_iter();
        if let Some((_, least, most)) = operators.find(|(operator, ..)| self.eat(operator)) {
            return Some((least, most));
        }
        let number = |text: &str| {
            let is_number = text == "0" || (!text.starts_with('0') && text.bytes().all(|b| b.is_ascii_digit()));
            (is_number && !text.is_empty()).then(|| text.parse().unwrap_or(u32::MAX))
        };
        let (bounds, rest) = self.rest.strip_prefix('{')?.split_once('}')?;
        let (least, most) = bounds.split_once(',').unwrap_or((bounds, bounds));
        let bounds = (number(least)?, if most.is_empty() { None } else { Some(number(most)?) });
        self.rest = rest;
        Some(bounds)
    }

    fn repeat(&mut self, least: u32, most: Option<u32>) -> Parsed<String> {
        // Laziness makes no difference to whether a whole value matches.
        self.eat("?");
        let within = self.group.last_repeats.ok_or("a repetition has nothing before it")?;
        let repeats = within.saturating_mul(most.unwrap_or(least).max(1));
        if repeats > MOST_REPEATS {
            return Err("it repeats more than 1000 times");
        }
        self.set_last_repeats(repeats);
        match most {
            None => Ok(format!("{{{least},}}")),
            Some(most) if most < least => Err("a repetition's bounds are the wrong way round"),
            Some(most) => Ok(format!("{{{least},{most}}}")),
        }
    }

    fn set_last_repeats(&mut self, repeats: u32) {
        self.group.last_repeats = Some(repeats);
        self.group.most_repeats = self.group.most_repeats.max(repeats);
    }

    /// After a `(`, which may also just set flags.
    fn open_group(&mut self) -> Parsed<&'static str> {
        let outer = self.group;
        if ["?=", "?!", "?<=", "?<!"].into_iter().any(|start| self.eat(start)) {
            return Err("it has no look-around");
        }
        if self.eat("?P<") || self.eat("?<") {
            let is_word = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            self.take_until(">").filter(is_word).ok_or("a group's name may have only letters, digits and _")?;
        } else if self.eat("?") && self.flags()? == ')' {
            return Ok("");
        }
        self.outer_groups.push(outer);
        self.group = Group { last_repeats: None, most_repeats: 0, ..self.group };
        Ok("(?:")
    }

    /// Returns the character that ends them.
    fn flags(&mut self) -> Parsed<char> {
        let mut is_on = true;
        loop {
            match self.next_char()? {
                'i' => self.group.ignores_case = is_on,
                'm' => self.group.is_multiline = is_on,
                's' => self.group.dot_takes_newline = is_on,
                'U' => {}
                '-' if is_on && !self.rest.starts_with([':', ')']) => is_on = false,
                end @ (':' | ')') => return Ok(end),
                _ => return Err("its only flags are i, m, s and U"),
            }
        }
    }

    /// After a `[`.
    fn bracketed_class(&mut self) -> Parsed<String> {
        let negation = if self.eat("^") { "^" } else { "" };
        let mut items = String::new();
        // A bracket that comes first stands for itself.
        while items.is_empty() || !self.eat("]") {
            items += &self.class_item()?;
        }
        Ok(format!("[{negation}{items}]"))
    }

    fn class_item(&mut self) -> Parsed<String> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            self.rest = rest;
            let is_known = is_listed(ASCII_CLASSES, name.strip_prefix('^').unwrap_or(name));
            return is_known.then(|| format!("[:{name}:]")).ok_or("it names an unknown class");
        }
        if let Some(class) = self.escaped_class()? {
            return Ok(class);
        }
        let first = self.literal()?;
        let last = if !self.rest.starts_with("-]") && self.eat("-") { self.literal()? } else { first };
        if last < first {
            return Err("a range is the wrong way round");
        }
        Ok(format!("{}-{}", code_point(first), code_point(last)))
    }

    /// Such as `\d` or `\p{Greek}`.
    fn escaped_class(&mut self) -> Parsed<Option<String>> {
        let mut letters = "dDsSwWpP".chars();
        let Some(letter) = letters.find(|letter| self.eat(&format!(r"\{letter}"))) else { return Ok(None) };
        let mut is_negated = letter.is_ascii_uppercase();
        let items = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ if self.eat("{") => {
                is_negated ^= self.eat("^");
                unicode_class(self.take_until("}").unwrap_or_default())?
            }
            _ => unicode_class(&self.next_char()?.to_string())?,
        };
        Ok(Some(format!("[{}{items}]", if is_negated { "^" } else { "" })))
    }

    /// One character, which may be escaped.
    fn literal(&mut self) -> Parsed<u32> {
        if !self.eat(r"\") {
            return Ok(self.next_char()?.into());
        }
        let octal_digits = self.rest.bytes().take(3).take_while(|b| (b'0'..=b'7').contains(b)).count();
        if octal_digits > 1 || self.rest.starts_with('0') {
            return self.number(octal_digits, 8);
        }
        Ok(match self.next_char()? {
            'x' if self.eat("{") => {
                let value = self.number(self.rest.find('}').unwrap_or(0), 16)?;
                self.eat("}");
                value
            }
            'x' => self.number(2, 16)?,
            'a' => 0x07,
            't' => 0x09,
            'n' => 0x0A,
            'v' => 0x0B,
            'f' => 0x0C,
            'r' => 0x0D,
            '1'..='9' => return Err("it has no backreferences"),
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => c.into(),
            _ => return Err("it has an unknown escape"),
        })
    }

    fn number(&mut self, length: usize, radix: u32) -> Parsed<u32> {
        let (digits, rest) = self.rest.split_at_checked(length).unwrap_or_default();
        self.rest = rest;
        let value = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
        value.filter(|value| *value <= char::MAX.into()).ok_or("an escape is not the number of a character")
    }
}

fn unicode_class(name: &str) -> Parsed<String> {
    match name {
        "Cs" => Ok(code_point(0xD800)),
        _ if is_listed(CATEGORIES, name) => Ok(format!(r"\p{{{name}}}")),
        _ if is_script(name) => Ok(format!(r"\p{{sc={name}}}")),
        _ => Err("it names an unknown Unicode class"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_match_as_in_re2() {
        for (pattern, taken, left) in [
            (r"/u/[\w-.]+", "/u/a-b.c", "/u/a/b"),
            (r"\d\w\s", "1_ ", "١é\u{A0}"),
            (r"\D\W\S", "١é\u{B}", "1_ "),
            (r"a\b.", "aé", "ab"),
            (r"\Q.*\E+", ".**", "ab"),
            (r"{id}/a{,2}b{1, 2}c{01}", "{id}/a{,2}b{1, 2}c{01}", "{id}/abc"),
            (r"[a[b]]", "[]", "b"),
            (r"[a-c&&b]", "&", "d"),
            (r"[]a-][[:^alpha:]]", "]1", "-a"),
            (r"\<a\>\_\101\x41\x{41}", "<a>_AAA", "a_AAA"),
            (r"(a(?i)b|c)d", "Cd", "CD"),
            (r"(?P<n>a)(?<n>b)(?ii)c", "abC", "Abc"),
            (r"\p{^Greek}\pL\PN", "aαb", "ααb"),
            (r"^*(?:a+)*?$", "aa", "ab"),
        ] {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(taken) && !regex.is_match(left), "{pattern}");
        }
    }

    #[test]
    fn what_re2_lacks_is_refused() {
        let patterns = r"* (a a)(b (?=a) (a)\1 a++ a{2}{3} a{1001} (a{40}){40} a{2,1} (?x)a (?i-)a \u0041 \e \Z [\b] [a
            [b-a] [a-\d] [[:word2:]] \p{greek} \p{Grek} \p{Letter} \p{sc=Greek} \p{Emoji} \x{110000} \xg (?P<a.b>c) \";
        for pattern in patterns.split_whitespace() {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn a_query_neither_makes_nor_spoils_a_match() {
        for pattern in [r".*\.js", r"^/a[^/]*$", r"/\S+s\z|/b", r"/a\Q?\Ex.*"] {
            let (alone, whole) = (compile(pattern).unwrap(), compile(&with_any_query(pattern).unwrap()).unwrap());
            for path in ["/a", "/a.js", "/b", "/a/s"] {
                for query in ["", "?", "?x=/.js"] {
                    assert_eq!(
                        whole.is_match(&format!("{path}{query}")),
                        alone.is_match(path),
                        "{pattern} {path}{query}"
                    );
                }
            }
        }
    }

    #[test]
    fn deep_nesting_is_run_or_refused_without_overflowing_the_stack() {
        let nested = |depth| compile(&format!("{}a{}", "(".repeat(depth), ")*".repeat(depth)));
        assert!(nested(120).unwrap().is_match("aa"));
        assert!(nested(340).is_err());
    }
}
