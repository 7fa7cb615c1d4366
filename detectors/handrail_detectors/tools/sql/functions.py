"""The built-in functions that change nothing and read no rows or files of their own, by engine.

With no dialect a name from any list passes, so no name may be listed that has effects on another engine.
"""

from typing import Final

from handrail_detectors.tools.sql.dialects import words

_EVERY_ENGINE: Final = words("""
    count sum avg min max row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value
    nth_value cast coalesce nullif abs sign round ceil ceiling floor mod power pow sqrt exp ln log log10 pi degrees
    radians sin cos tan asin acos atan atan2 lower upper length octet_length trim ltrim rtrim replace substr substring
    concat concat_ws format date json_array json_object
""")

# What PostgreSQL, MySQL and DuckDB have, and SQLite lacks.
_SERVERS: Final = words("""
    greatest least extract position left right lpad rpad repeat reverse ascii char_length character_length bit_length
    md5 cot now current_time current_timestamp localtime localtimestamp version current_user grouping row
    stddev stddev_pop stddev_samp variance var_pop var_samp bit_and bit_or bit_xor bit_count json_value
    regexp_replace any_value any all some exists
""")

_POSTGRES_AND_DUCKDB: Final = words("""
    array array_agg string_agg bool_and bool_or corr covar_pop covar_samp mode percentile_cont percentile_disc
    regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
    random gen_random_uuid trunc cbrt factorial gcd lcm sinh cosh tanh asinh acosh atanh isfinite
    chr strpos split_part starts_with translate overlay to_hex sha256 encode decode regexp_matches regexp_split_to_array
    age date_part date_trunc make_date make_time make_timestamp make_timestamptz to_timestamp timezone
    transaction_timestamp array_append array_prepend array_cat array_length array_position array_to_string
    string_to_array to_json row_to_json array_to_json json_array_length json_extract_path json_extract_path_text
    current_database current_schema current_schemas pg_typeof
""")

_POSTGRES: Final = words("""
    every div scale min_scale trim_scale width_bucket num_nulls num_nonnulls sind cosd tand
    btrim initcap normalize quote_ident quote_literal quote_nullable sha224 sha384 sha512 convert_from convert_to
    regexp_count regexp_instr regexp_like regexp_match regexp_substr to_char to_date to_number
    clock_timestamp statement_timestamp date_bin justify_days justify_hours justify_interval make_interval
    array_dims array_fill array_lower array_upper array_ndims array_positions array_remove array_replace cardinality
    to_jsonb json_agg jsonb_agg json_object_agg jsonb_object_agg json_build_array jsonb_build_array json_build_object
    jsonb_build_object jsonb_object jsonb_array_length jsonb_extract_path jsonb_extract_path_text json_typeof
    jsonb_typeof json_strip_nulls jsonb_strip_nulls jsonb_set jsonb_insert jsonb_pretty jsonb_exists jsonb_path_exists
    jsonb_path_match jsonb_path_query_array jsonb_path_query_first
    to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery ts_rank ts_rank_cd ts_headline
    setweight int4range int8range numrange daterange tsrange tstzrange isempty lower_inc upper_inc lower_inf upper_inf
    host masklen network point text pg_size_pretty pg_size_bytes pg_column_size
""")

# The state of the server as a whole. None tells of a table or a setting.
_POSTGRES_STATUS: Final = words("""
    pg_backend_pid pg_blocking_pids pg_safe_snapshot_blocking_pids pg_postmaster_start_time pg_conf_load_time
    pg_database_size pg_tablespace_size pg_notification_queue_usage pg_client_encoding pg_encoding_to_char mxid_age
    inet_client_addr inet_client_port inet_server_addr inet_server_port
    pg_is_in_recovery pg_is_wal_replay_paused pg_get_wal_replay_pause_state pg_last_xact_replay_timestamp
    pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_current_wal_lsn pg_current_wal_flush_lsn
    pg_current_wal_insert_lsn pg_wal_lsn_diff pg_walfile_name pg_walfile_name_offset
    pg_current_snapshot pg_snapshot_xmin pg_snapshot_xmax pg_current_xact_id_if_assigned pg_xact_status
    txid_current_snapshot txid_snapshot_xmin txid_snapshot_xmax
""")

_POSTGRES_CATALOG: Final = words("""
    current_setting pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_relation_filenode
    pg_relation_filepath pg_filenode_relation pg_tablespace_location pg_partition_root
    pg_get_constraintdef pg_get_indexdef pg_get_viewdef pg_get_triggerdef pg_get_ruledef
    pg_get_expr pg_get_partkeydef pg_get_statisticsobjdef pg_get_serial_sequence pg_get_userbyid pg_get_functiondef
    pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result pg_describe_object
    format_type obj_description col_description shobj_description
    pg_table_is_visible pg_type_is_visible pg_function_is_visible
    to_regclass to_regtype to_regproc to_regprocedure to_regnamespace to_regrole
    has_table_privilege has_column_privilege has_any_column_privilege has_sequence_privilege has_schema_privilege
    has_database_privilege has_function_privilege has_tablespace_privilege has_type_privilege has_parameter_privilege
    pg_has_role row_security_active
""")
_POSTGRES_CATALOG_ROWS: Final = words('pg_partition_tree pg_partition_ancestors')
_DUCKDB_CATALOG: Final = words('current_setting')

CATALOG_FUNCTIONS: Final = _POSTGRES_CATALOG | _POSTGRES_CATALOG_ROWS | _DUCKDB_CATALOG
"""They tell of whichever table, setting or other object they are given, so `tables` turns them off."""

_SQLITE: Final = words("""
    total group_concat string_agg if iif ifnull typeof likely unlikely random randomblob zeroblob trunc log2
    sinh cosh tanh asinh acosh atanh char unicode hex unhex instr printf quote like glob soundex
    time datetime julianday unixepoch strftime timediff sqlite_version
    json jsonb json_array_length json_extract jsonb_extract json_insert json_replace json_set json_remove json_patch
    json_pretty json_quote json_type json_valid json_group_array json_group_object bm25 highlight snippet
""")

_MYSQL: Final = words("""
    group_concat std if ifnull isnull convert rand truncate log2 conv crc32 bin oct hex unhex char ord instr locate mid
    lcase ucase space strcmp substring_index elt field find_in_set quote soundex sha1 sha2 to_base64 from_base64
    regexp_instr regexp_like regexp_substr match inet_aton inet_ntoa bin_to_uuid uuid_to_bin database schema
    curdate curtime current_date sysdate utc_date utc_time utc_timestamp time timestamp year quarter month week day hour
    minute second microsecond dayname monthname dayofmonth dayofweek dayofyear weekday weekofyear yearweek last_day
    adddate subdate addtime subtime date_add date_sub datediff timediff timestampadd timestampdiff period_add
    period_diff date_format time_format str_to_date makedate maketime from_days to_days to_seconds from_unixtime
    unix_timestamp sec_to_time time_to_sec convert_tz
    json_arrayagg json_objectagg json_extract json_unquote json_quote json_contains json_contains_path json_overlaps
    json_keys json_length json_depth json_search json_type json_valid json_pretty json_set json_insert json_replace
    json_remove json_merge_patch json_table json_storage_size
    connection_id user session_user current_role charset collation format_bytes format_pico_time ps_current_thread_id
    ps_thread_id is_free_lock is_used_lock
""")

_DUCKDB: Final = words("""
    try_cast if ifnull typeof columns group_concat listagg list first last arg_max arg_min max_by min_by count_if
    product median mad quantile quantile_cont quantile_disc approx_quantile approx_count_distinct histogram entropy
    kurtosis skewness log2 isnan isinf hash hex unhex len instr contains ends_with prefix suffix printf lcase ucase
    strip_accents levenshtein jaccard jaro_winkler_similarity string_split str_split regexp_extract regexp_extract_all
    regexp_full_match today year quarter month week day hour minute second dayname monthname dayofmonth dayofweek
    dayofyear isodow weekday weekofyear yearweek last_day epoch epoch_ms date_add date_sub date_diff datediff datepart
    datetrunc time_bucket strftime strptime try_strptime to_days to_hours to_minutes to_months to_years
    list_value list_contains list_concat list_distinct list_extract list_filter list_transform list_sort list_slice
    list_sum list_avg list_min list_max list_unique list_position array_contains array_slice flatten struct_pack
    struct_extract map map_keys map_values map_extract cardinality
    json json_extract json_extract_string json_keys json_type json_valid json_contains json_group_array
    json_group_object format_bytes
""")

# Functions of SQL Server, Oracle and the warehouses, for a tool whose dialect is not given.
_OTHER_ENGINES: Final = words(
    'getdate getutcdate dateadd datename eomonth datefromparts charindex stdev nvl add_months'
)

_POSTGRES_ROWS: Final = words("""
    unnest generate_series generate_subscripts regexp_matches regexp_split_to_table string_to_table
    json_each jsonb_each json_each_text jsonb_each_text json_array_elements jsonb_array_elements
    json_array_elements_text jsonb_array_elements_text json_object_keys jsonb_object_keys json_to_record
    jsonb_to_record json_to_recordset jsonb_to_recordset jsonb_path_query aclexplode pg_options_to_table
""")
_SQLITE_ROWS: Final = words('json_each json_tree generate_series')
_DUCKDB_ROWS: Final = words('unnest generate_series range json_each json_tree')

SQLITE_PRAGMAS: Final = words("""
    pragma_table_info pragma_table_xinfo pragma_table_list pragma_index_list pragma_index_info pragma_index_xinfo
    pragma_foreign_key_list pragma_foreign_key_check pragma_integrity_check pragma_quick_check pragma_database_list
    pragma_page_count pragma_page_size pragma_freelist_count pragma_schema_version pragma_user_version
    pragma_data_version pragma_application_id pragma_encoding pragma_journal_mode pragma_auto_vacuum pragma_synchronous
    pragma_foreign_keys pragma_cache_size pragma_busy_timeout pragma_compile_options pragma_collation_list
    pragma_function_list pragma_module_list
""")
_DUCKDB_CATALOG_TABLES: Final = words("""
    duckdb_databases duckdb_schemas duckdb_tables duckdb_views duckdb_columns duckdb_constraints duckdb_indexes
    duckdb_sequences duckdb_types duckdb_functions duckdb_settings duckdb_memory pragma_table_info pragma_database_size
""")
CATALOG_TABLES: Final = SQLITE_PRAGMAS | _DUCKDB_CATALOG_TABLES
"""Catalogs in the form of functions. `tables` counts each as a table."""

TABLE_FUNCTIONS: Final[dict[str | None, frozenset[str]]] = {
    'postgres': _POSTGRES_ROWS | _POSTGRES_CATALOG_ROWS,
    'sqlite': _SQLITE_ROWS,
    'mysql': frozenset(),
    'duckdb': _DUCKDB_ROWS,
    None: _POSTGRES_ROWS | _POSTGRES_CATALOG_ROWS | _SQLITE_ROWS | _DUCKDB_ROWS,
}
"""Those that may stand in a FROM clause."""

FUNCTIONS: Final[dict[str | None, frozenset[str]]] = {
    'postgres': _EVERY_ENGINE.union(
        _SERVERS, _POSTGRES_AND_DUCKDB, _POSTGRES, _POSTGRES_STATUS, _POSTGRES_CATALOG, TABLE_FUNCTIONS['postgres']
    ),
    'sqlite': _EVERY_ENGINE | _SQLITE | _SQLITE_ROWS | SQLITE_PRAGMAS,
    'mysql': _EVERY_ENGINE | _SERVERS | _MYSQL,
    'duckdb': _EVERY_ENGINE
    | _SERVERS
    | _POSTGRES_AND_DUCKDB
    | _DUCKDB
    | _DUCKDB_ROWS
    | _DUCKDB_CATALOG
    | _DUCKDB_CATALOG_TABLES,
}
FUNCTIONS[None] = _OTHER_ENGINES.union(*FUNCTIONS.values())
