/*
 * define.c
 *	  deal.create_rule(), and the parts of other definitions that need the parser.
 *
 * A rule is checked by compiling it as its owner.  What is stored is its text,
 * and a marker function that carries its dependencies in PostgreSQL's catalogs.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"

#include "catalog/caller.h"
#include "catalog/definitions.h"
#include "catalog/query.h"
#include "common/compat.h"
#include "common/guard.h"
#include "language/source.h"

typedef struct Definition
{
	int32 rule_id;
	Oid marker;
	const char *text;
	const Persona *persona;
	RulePlan *plan;
} Definition;

static void
run_ddl(const char *sql)
{
	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
}

static void
append_columns(StringInfo sql, const char *prefix, const List *outputs)
{
	ListCell *cell;

	foreach(cell, outputs)
	{
		const Output *output = lfirst(cell);
		const Node *expr = (Node *) output->expr;

		appendStringInfo(sql, "%s%s %s", prefix, quote_identifier(output->name),
						 format_type_with_typemod(exprType(expr), exprTypmod(expr)));
		if (OidIsValid(exprCollation(expr)) &&
			exprCollation(expr) != get_typcollation(exprType(expr)))
			appendStringInfo(sql, " COLLATE %s",
							 generate_collation_name(exprCollation(expr)));
	}
}

static void
create_target(const Detection *detection)
{
	Oid schema = RangeVarGetCreationNamespace(detection->name);
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(
		&sql,
		"CREATE TABLE %s (at pg_catalog.timestamptz NOT NULL,"
		" since pg_catalog.timestamptz NOT NULL, " AUDIT_ID_COLUMN " bigint",
		quote_qualified_identifier(get_namespace_name(schema), detection->name->relname));
	append_columns(&sql, ", ", detection->columns);
	appendStringInfoChar(&sql, ')');
	run_ddl(sql.data);

	(void) catalog_query(
		"SELECT deal_private.register_derived($1::regclass)",
		ARGUMENTS(arg_oid(get_relname_relid(detection->name->relname, schema))));
}

/* A rule may widen the table that it alone writes.  Elsewhere it is likely a typo. */
static void
widen_target(const Definition *definition)
{
	const Detection *detection = definition->plan->detection;
	const EventTable *table = detection->table;
	ListCell *cell;

	const Field *is_sole_writer = catalog_row(
		"SELECT array_agg(id) = ARRAY[$1] FROM deal_private.rule WHERE target = $2",
		ARGUMENTS(arg_int32(definition->rule_id), arg_int32(table->id)));

	if (!table->is_derived ||
		(!is_sole_writer->isnull && !DatumGetBool(is_sole_writer->value)))
		source_error(
			definition->text, ((Output *) linitial(detection->missing))->location,
			ERRCODE_UNDEFINED_COLUMN,
			errmsg("event table \"%s\" has no column \"%s\"", detection->name->relname,
				   ((Output *) linitial(detection->missing))->name),
			errhint("Add it with ALTER TABLE, or detect into another table."));

	foreach(cell, detection->missing)
	{
		StringInfoData sql;

		initStringInfo(&sql);
		appendStringInfo(&sql, "ALTER TABLE %s",
						 quote_qualified_identifier(
							 get_namespace_name(get_rel_namespace(table->relid)),
							 detection->name->relname));
		append_columns(&sql, " ADD COLUMN ", list_make1(lfirst(cell)));
		run_ddl(sql.data);
	}
}

static void
check_target(const Definition *definition)
{
	const Detection *detection = definition->plan->detection;
	const Field *cycle =
		catalog_row("SELECT deal_private.cycle_through($1, $2, $3)",
					ARGUMENTS(arg_int32(definition->rule_id),
							  arg_int32_array(plan_sources(definition->plan)),
							  arg_int32(detection->table->id)));

	if (!cycle->isnull)
		source_error(definition->text, detection->name->location,
					 ERRCODE_INVALID_RECURSION,
					 errmsg("the rule would be fed by its own detections"),
					 errdetail("They lead to %s, which it reads.", field_text(*cycle)),
					 errhint("Detect into another table."));
	if (pg_class_aclcheck(detection->table->relid, GetUserId(), ACL_INSERT) !=
		ACLCHECK_OK)
		source_error(
			definition->text, detection->name->location, ERRCODE_INSUFFICIENT_PRIVILEGE,
			errmsg("permission denied for table %s", detection->name->relname),
			errhint("A rule's owner needs INSERT on the table that it detects into."));
}

/* Runs as the rule's owner, who also gets any table that is made. */
static void
compile(Definition *definition)
{
	SavedIdentity saved = persona_become(definition->persona);
	ErrorContextCallback callback;

	definition->plan = plan_rule(definition->text, &catalog_vocabulary);

	const Detection *detection = definition->plan->detection;

	source_begin(&callback, definition->text);
	if (detection != NULL && (detection->table == NULL || detection->missing != NIL))
	{
		if (detection->table == NULL)
			create_target(detection);
		else
			widen_target(definition);
		definition->plan = plan_rule(definition->text, &catalog_vocabulary);
	}
	if (detection != NULL)
		check_target(definition);
	plan_check_queries(definition->plan);
	source_end(&callback);
	identity_restore(saved);
}

static void
add_dependency(ObjectAddresses *objects, Oid catalog, Oid object, int32 column)
{
	ObjectAddress address = {catalog, object, column};

	add_exact_object_address(&address, objects);
}

static void
add_column_dependency(ObjectAddresses *objects, const EventTable *table,
					  const char *column)
{
	add_dependency(objects, RelationRelationId, table->relid,
				   get_attnum(table->relid, column));
}

/* Makes PostgreSQL refuse to drop or retype what the rule uses. */
static void
record_dependencies(const Definition *definition)
{
	const RulePlan *plan = definition->plan;
	ObjectAddress marker = {ProcedureRelationId, definition->marker, 0};
	ObjectAddresses *objects = new_object_addresses();
	ObjectAddress extension = {ExtensionRelationId, get_extension_oid("deal", false), 0};
	ListCell *cell;

	recordDependencyOn(&marker, &extension, DEPENDENCY_AUTO_EXTENSION);
	add_dependency(objects, NamespaceRelationId, get_func_namespace(definition->marker),
				   0);
	foreach_atom(atom, plan, plan->positives | plan->waiting)
		add_dependency(objects, RelationRelationId, plan->atoms[atom].table->relid, 0);
	foreach(cell, plan->inputs)
	{
		const Input *input = lfirst(cell);

		if (input->column != NULL)
			add_column_dependency(objects, plan->atoms[input->atom].table, input->column);
	}
	foreach(cell, plan->steps)
		add_dependency(objects, ProcedureRelationId,
					   ((Step *) lfirst(cell))->action->marker, 0);
	if (plan->detection != NULL)
	{
		add_dependency(objects, RelationRelationId, plan->detection->table->relid, 0);
		foreach(cell, plan->detection->columns)
			add_column_dependency(objects, plan->detection->table,
								  ((Output *) lfirst(cell))->name);
	}

	record_object_address_dependencies(&marker, objects, DEPENDENCY_NORMAL);
	recordDependencyOnExpr(&marker, (Node *) plan->expressions, NIL, DEPENDENCY_NORMAL);
}

static void
store(const Definition *definition)
{
	const RulePlan *plan = definition->plan;
	List *actions = NIL;
	ListCell *cell;

	foreach(cell, plan->steps)
		actions = list_append_unique_int(actions, ((Step *) lfirst(cell))->action->id);
	(void) catalog_query(
		"SELECT deal_private.define_rule($1, $2, $3::regrole, $4, $5, nullif($6, 0), $7)",
		ARGUMENTS(arg_int32(definition->rule_id), arg_text(definition->text),
				  arg_oid(definition->persona->role),
				  arg_pointer(TEXTARRAYOID, definition->persona->settings),
				  arg_int32_array(plan_sources(plan)),
				  arg_int32(plan->detection != NULL ? plan->detection->table->id : 0),
				  arg_int32_array(actions)));
}

static Datum
create_rule(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the arguments of deal.create_rule must not be null"));

	const char *source = text_to_cstring(PG_GETARG_TEXT_PP(1));
	const Persona *caller = persona_of_session(GetUserId());
	const Field *opened = catalog_row(
		"SELECT * FROM deal_private.open_rule($1, $2, $3, $4)",
		ARGUMENTS(arg_pointer(TEXTOID, PG_GETARG_TEXT_PP(0)), arg_text(source),
				  arg_pointer(TEXTARRAYOID, caller->settings),
				  arg_bool(PG_GETARG_BOOL(2))));

	/* The rule is there already, just so. */
	if (opened[0].isnull)
		PG_RETURN_VOID();

	Definition definition = {
		.rule_id = DatumGetInt32(opened[0].value),
		.marker = DatumGetObjectId(opened[1].value),
		.text = source,
		.persona = persona_get(DatumGetObjectId(opened[2].value), caller->settings)};

	(void) deleteDependencyRecordsFor(ProcedureRelationId, definition.marker, true);
	compile(&definition);
	record_dependencies(&definition);
	store(&definition);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(deal_create_rule);

Datum
deal_create_rule(PG_FUNCTION_ARGS)
{
	guard_forbid("deal.create_rule()");
	return call_for_caller(create_rule, fcinfo);
}

PG_FUNCTION_INFO_V1(deal_compile_rule);

/* Raises the error that the detector would get from a stored version, if any. */
Datum
deal_compile_rule(PG_FUNCTION_ARGS)
{
	const RuleVersion *version = catalog_rule_version(PG_GETARG_INT32(0));
	SavedIdentity saved = persona_become(version->persona);

	(void) catalog_plan(version);
	identity_restore(saved);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(deal_parse_parameters);

/* Takes a parameter list and a search_path; returns (name, type, typmod) in order. */
Datum
deal_parse_parameters(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	SavedIdentity saved =
		identity_switch(PG_GETARG_OID(1), SECURITY_RESTRICTED_OPERATION);
	ListCell *cell;

	setting_override("search_path", text_to_cstring(PG_GETARG_TEXT_PP(2)));

	List *parameters = plan_parameters(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	identity_restore(saved);
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, parameters)
	{
		const Parameter *parameter = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(parameter->name),
						  ObjectIdGetDatum(parameter->type),
						  Int32GetDatum(parameter->typmod)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(deal_split_name);

/* Returns (schema, name), read as a cast to regclass reads them. */
Datum
deal_split_name(PG_FUNCTION_ARGS)
{
	char *schema;
	char *name;
	TupleDesc descriptor;

	DeconstructQualifiedName(textToQualifiedNameList(PG_GETARG_TEXT_PP(0)), &schema,
							 &name);

	Datum values[] = {arg_text(schema).value, CStringGetTextDatum(name)};
	bool nulls[] = {schema == NULL, false};

	(void) get_call_result_type(fcinfo, NULL, &descriptor);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls));
}
