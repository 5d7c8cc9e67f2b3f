//! Whether an UPDATE or a DELETE reaches every row of its table.

use std::cmp::Ordering;

use sqlparser::ast::{
    BinaryOperator, Expr, FromTable, InTarget, SetExpr, Statement, TableWithJoins, UnaryOperator,
    Value,
};
use sqlparser::dialect::{Dialect, GenericDialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::Parser;

use super::token::{self, Kind, Token};

/// The parser backtracks, and its trees are dropped recursively, so it gets only modest statements.
const MAX_TOKENS: usize = 600;
const MAX_NESTING: usize = 12;

pub fn spares_none(statement: &str, tokens: &[Token<'_>]) -> bool {
    let is_whole = tokens.len() > 1 && (tokens[0].is("delete") || super::has(tokens, &["set"]));
    let dialects: [&dyn Dialect; 4] =
        [&PostgreSqlDialect {}, &MySqlDialect {}, &MsSqlDialect {}, &GenericDialect {}];
    let parse = |dialect| {
        let parser = Parser::new(dialect).with_recursion_limit(MAX_NESTING);
        parser.try_with_sql(statement).ok()?.parse_statements().ok()?.into_iter().next()
    };
    let parsed = (tokens.len() <= MAX_TOKENS).then(|| dialects.into_iter().find_map(parse));
    let is_joined = |table: &TableWithJoins| !table.joins.is_empty();
    let (condition, is_narrowed) = match parsed.flatten() {
        Some(Statement::Delete(delete)) => {
            let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
            let is_narrowed = delete.limit.is_some() || from.iter().any(is_joined);
            (delete.selection, is_narrowed)
        }
        Some(Statement::Update(update)) => (
            update.selection,
            update.limit.is_some()
                || super::has(tokens, &["join"])
                    && (is_joined(&update.table) || update.from.is_some()),
        ),
        _ => {
            // "Delete requests from last week" is a question in words, and names no alias again.
            let is_prose = tokens.len() > 4
                && tokens[1].kind == Kind::Word
                && tokens[2].is("from")
                && !tokens[1].is_any(&["ignore", "quick", "low_priority"])
                && !super::has(&tokens[3..], &[tokens[1].text]);
            let is_sql = tokens[0].is("update")
                || (super::has(&tokens[..tokens.len().min(4)], &["from"]) && !is_prose);
            return is_whole && is_sql && reads_as_unconditional(tokens);
        }
    };
    !is_narrowed && condition.is_none_or(|condition| truth(&condition) == Some(true))
}

/// For what no dialect parses: no WHERE, or one with an alternative that names no column.
pub fn reads_as_unconditional(tokens: &[Token<'_>]) -> bool {
    let outermost = |any: &[&str]| {
        token::depths(tokens).position(|(depth, token)| depth == 0 && token.is_any(any))
    };
    if outermost(&["limit", "top", "join"]).is_some() {
        return false;
    }
    let Some(at) = outermost(&["where"]) else { return true };
    let condition: Vec<&Token<'_>> =
        tokens[at + 1..].iter().filter(|token| !token.is_any(&["(", ")"])).collect();
    // Brackets are gone, so only a condition without AND can be taken apart at its ORs.
    !condition.iter().any(|token| token.is("and"))
        && condition.split(|token| token.is("or")).any(|alternative| match alternative {
            [only] => only.is("true") || (only.kind == Kind::Number && only.text != "0"),
            [left, sign, right] => {
                sign.is("=") && left.text == right.text && left.kind == right.kind
            }
            _ => false,
        })
}

/// The value that a condition has for every row, if it does not depend on the row.
fn truth(condition: &Expr) -> Option<bool> {
    match condition {
        Expr::Nested(inner) | Expr::IsTrue(inner) => truth(inner),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } | Expr::IsFalse(expr) => {
            truth(expr).map(|value| !value)
        }
        Expr::Value(literal) if let Value::Boolean(value) = literal.value => Some(value),
        Expr::Value(_) => number(condition).map(|value| value != 0.0),
        Expr::IsNotNull(inner) => (is_key(inner) || number(inner).is_some()).then_some(true),
        Expr::Like { negated, pattern, .. } | Expr::ILike { negated, pattern, .. } => {
            let is_any = |text: &str| !text.is_empty() && text.bytes().all(|it| it == b'%');
            string(pattern).is_some_and(is_any).then_some(!negated)
        }
        Expr::In { expr, target: InTarget::List(list), negated, .. } => {
            list.contains(expr).then_some(!negated)
        }
        Expr::Exists { subquery, negated } => match subquery.body.as_ref() {
            SetExpr::Select(select) if select.selection.is_none() => Some(!negated),
            _ => None,
        },
        Expr::BinaryOp { left, op: BinaryOperator::Or, right } => match (truth(left), truth(right))
        {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), Some(false)) => Some(false),
            _ => are_opposites(left, right).then_some(true),
        },
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            match (truth(left), truth(right)) {
                (Some(false), _) | (_, Some(false)) => Some(false),
                (left, right) => left.and(right),
            }
        }
        Expr::BinaryOp { left, op, right } => comparison(left, op, right),
        _ => None,
    }
}

fn comparison(left: &Expr, operator: &BinaryOperator, right: &Expr) -> Option<bool> {
    let is_placeholder =
        matches!(left, Expr::Value(it) if matches!(it.value, Value::Placeholder(_)));
    let order = match (number(left), number(right)) {
        (Some(left), Some(right)) => left.partial_cmp(&right)?,
        // Keys count from 1.
        (None, Some(bound)) if is_key(left) && bound <= 0.0 => Ordering::Greater,
        _ if left == right && !is_placeholder => Ordering::Equal,
        _ => string(left)?.cmp(string(right)?),
    };
    Some(match operator {
        BinaryOperator::Eq => order.is_eq(),
        BinaryOperator::NotEq => order.is_ne(),
        BinaryOperator::Lt => order.is_lt(),
        BinaryOperator::LtEq => order.is_le(),
        BinaryOperator::Gt => order.is_gt(),
        BinaryOperator::GtEq => order.is_ge(),
        _ => return None,
    })
}

fn are_opposites(left: &Expr, right: &Expr) -> bool {
    matches!(
        (left, right),
        (Expr::IsNull(one), Expr::IsNotNull(other)) | (Expr::IsNotNull(one), Expr::IsNull(other))
            if one == other
    )
}

fn is_key(column: &Expr) -> bool {
    let name = match column {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    };
    name.is_some_and(|name| name.value.eq_ignore_ascii_case("id"))
}

fn number(value: &Expr) -> Option<f64> {
    match value {
        Expr::Value(literal) if let Value::Number(digits, _) = &literal.value => {
            digits.parse().ok()
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => number(expr).map(|value| -value),
        Expr::Nested(inner) => number(inner),
        _ => None,
    }
}

fn string(value: &Expr) -> Option<&str> {
    match value {
        Expr::Value(literal) if let Value::SingleQuotedString(text) = &literal.value => Some(text),
        _ => None,
    }
}
