"""The syntax that only reads: allow-lists of nodes and of keywords."""

from itertools import pairwise
from typing import Final

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.sql.dialects import Dialect, ascii_lower, words
from handrail_detectors.tools.sql.parsing import Statement
from handrail_detectors.tools.sql.refusals import NOT_A_READ, UNKNOWN_SYNTAX

# By exact name, so that a subclass which a later sqlglot adds is not taken on trust.
_NODES: Final = words("""
    Select Union Intersect Except Subquery Values With CTE RecursiveWithSearch From Join Lateral Table TableAlias Unnest
    Where Group Cube Rollup GroupingSets Having Qualify Order Ordered Limit LimitOptions Offset Fetch Distinct
    TableSample IndexTableHint Window WindowSpec Filter WithinGroup IgnoreNulls RespectNulls

    Alias Column ColumnDef Identifier Dot Star Var Literal HexString Boolean Null Placeholder Paren Tuple Array Bracket
    Slice Struct PropertyEQ Kwarg Interval IntervalSpan DataType DataTypeParam ObjectIdentifier CharacterSet Introducer
    Lambda Comprehension Columns CurrentDate CurrentTime CurrentTimestamp CurrentUser CurrentSchema CurrentCatalog
    CurrentRole SessionUser Localtime Localtimestamp UtcDate UtcTime UtcTimestamp

    And Or Xor Not EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ Is In Between Exists Any All Case If
    Add Sub Mul Div IntDiv Mod Pow Neg Abs Sqrt Cbrt DPipe Concat Collate AtTimeZone Overlaps Adjacent Distance
    BitwiseAnd BitwiseOr BitwiseXor BitwiseNot BitwiseLeftShift BitwiseRightShift
    Like ILike SimilarTo Glob Escape Match MatchAgainst RegexpLike RegexpILike RegexpFullMatch StartsWith
    ArrayContainsAll ArrayContainedBy ArrayOverlaps JSONArrayContains JSONExtract JSONExtractScalar JSONBExtract
    JSONBExtractScalar JSONBContains JSONBContainsTopKey JSONBContainsAllTopKeys JSONBContainsAnyTopKeys
    JSONBDeleteAtPath JSONBPathExists JSONPath JSONPathRoot JSONPathKey JSONPathSubscript JSONTable JSONSchema
    JSONColumnDef

    Anonymous Cast TryCast Extract StrPosition Overlay Substring Trim GroupConcat
""")
_WRITING_NODES: Final = (exp.DML, exp.DDL, exp.Into, exp.Lock)

KEYWORDS: Final = words("""
    select all distinct as from where group by having qualify window order asc desc nulls first last limit offset fetch
    next row rows only with ties percent recursive materialized not search depth breadth cycle set to default
    union intersect except values table join inner left right full outer cross natural lateral straight_join asof semi
    anti on using ordinality cube rollup grouping sets tablesample bernoulli system repeatable sample use force ignore
    index key indexed over partition range groups unbounded preceding following current exclude replace no others
    filter within respect and or xor is isnull notnull null true false unknown in between symmetric exists any some
    case when then else end like ilike similar glob regexp rlike match against escape div mod collate overlaps at time
    zone interval array for both leading trailing placing separator member of boolean language mode columns path
    current_date current_time current_timestamp current_user current_role current_schema current_catalog session_user
    localtime localtimestamp utc_date utc_time utc_timestamp
""")
TYPES: Final = words("""
    bool boolean bit tinyint smallint mediumint int integer bigint hugeint int2 int4 int8 utinyint usmallint uinteger
    ubigint signed unsigned decimal dec numeric number real float float4 float8 double precision money
    char character nchar varchar nvarchar bpchar varying text string name binary varbinary blob bytea
    date time timetz timestamp timestamptz datetime datetime2 year interval with without zone
    json jsonb jsonpath xml uuid inet cidr tsvector tsquery point oid vector struct map
    regclass regtype regconfig regnamespace regrole regproc regprocedure
    int4range int8range numrange daterange tsrange tstzrange
""")
_UNITS: Final = words("""
    microsecond millisecond second minute hour day week month quarter year decade century millennium
    microseconds milliseconds seconds minutes hours days weeks months quarters years
    year_month day_hour day_minute day_second hour_minute hour_second minute_second
""")
_VOCABULARY: Final = KEYWORDS | TYPES | _UNITS

# Keywords that bring in a table or a write. Where sqlglot takes one for a name, it has misread the query.
_NEVER_NAMES: Final = words('select from join table into insert update delete')
_DUCKDB_QUERIES: Final = words('describe summarize pivot unpivot')
# SQL Server needs no semicolon, so `SELECT 1 SHUTDOWN` is two statements. It also takes `FROM t x (XLOCK)` for a hint.
_SQL_SERVER_WORDS: Final = words("""
    alter backup begin checkpoint commit create dbcc deallocate declare deny drop dump exec execute grant kill load
    merge raiserror readtext reconfigure restore revert revoke rollback save set setuser shutdown truncate updatetext
    use waitfor writetext holdlock paglock repeatableread rowlock serializable tablock tablockx updlock xlock
""")
_RESERVED: Final = {
    'postgres': _NEVER_NAMES,
    'mysql': _NEVER_NAMES,
    'sqlite': _NEVER_NAMES,
    'duckdb': _NEVER_NAMES | _DUCKDB_QUERIES,
    None: _NEVER_NAMES | _DUCKDB_QUERIES | _SQL_SERVER_WORDS,
}
_BEFORE_A_NAME: Final = (TokenType.DOT, TokenType.ALIAS)


def check_syntax(statement: Statement, dialect: Dialect) -> None:
    """Refuse a node that is not listed, and a word that is neither a listed keyword nor a name in the tree."""
    name_starts = set()
    variables = set()
    for node in statement.nodes:
        if type(node).__name__ not in _NODES:
            raise Refusal(NOT_A_READ if isinstance(node, _WRITING_NODES) else UNKNOWN_SYNTAX, node.key)
        if isinstance(node, (exp.Identifier, exp.Anonymous)):
            name_starts.add(node.meta.get('start'))
        elif isinstance(node, (exp.Var, exp.Placeholder)):  # A date part, a collation or a parameter.
            variables.add(ascii_lower(node.name))

    # sqlglot reads some text and then leaves it out of the tree, such as a function's surplus arguments.
    reserved = _RESERVED[dialect.name]
    tokens = statement.tokens
    for before, token, after in zip([tokens[0], *tokens], tokens, [*tokens[1:], tokens[-1]], strict=False):
        spelling = statement.spelling(token)
        if token.start in name_starts:
            if ascii_lower(spelling) in reserved and before.token_type not in _BEFORE_A_NAME:
                raise Refusal('the query uses a keyword as a name; put that name in double quotes', spelling)
        elif token.token_type is TokenType.IDENTIFIER:
            if ascii_lower(token.text) not in variables:
                raise Refusal(UNKNOWN_SYNTAX, token.text)
        elif spelling[0].isidentifier() or not spelling.isascii():
            is_call = after.token_type is TokenType.L_PAREN  # `CallCheck` judges these.
            for word in ascii_lower(spelling).split():
                if word not in _VOCABULARY and not is_call and (word not in variables or word in reserved):
                    raise Refusal(UNKNOWN_SYNTAX, word)

    if dialect.name is None:
        _check_portable(statement)


def _check_portable(statement: Statement) -> None:
    """Refuse what names one table to PostgreSQL, and another to SQLite."""
    for token, after in pairwise(statement.tokens):
        if token.token_type is TokenType.IN and after.token_type is TokenType.L_BRACKET:
            raise Refusal(UNKNOWN_SYNTAX, '[')
    if any(isinstance(node, exp.Table) and node.args.get('only') for node in statement.nodes):
        raise Refusal(UNKNOWN_SYNTAX, 'only')
