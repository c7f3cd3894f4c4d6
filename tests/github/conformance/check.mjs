// Checks recorded exchanges against GitHub's published OpenAPI description and GraphQL schema.
// Usage: node check.mjs TOOLS EXCHANGES, where TOOLS is the folder that package.json was installed in.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";

const [tools, exchanges] = process.argv.slice(2);
const require = createRequire(resolve(tools, "package.json"));
const published = (file) => JSON.parse(readFileSync(resolve(tools, "node_modules/@octokit", file), "utf8"));
const graphql = require("graphql");
const ajv = require("ajv-formats")(new (require("ajv"))({ strict: false, logger: false }));

const description = published("openapi/generated/api.github.com.json");
const schema = graphql.buildClientSchema(published("graphql-schema/schema.json"), { assumeValid: true });

/** What a reference stands for. */
const target = (node) => (node?.$ref ? target(node.$ref.split("/").slice(1).reduce((at, key) => at[key], description)) : node);

/**
 * An OpenAPI schema as JSON Schema that allows no field that it does not describe. With `partial`, fields may be
 * left out, as the stand-in leaves out those that weir does not read.
 */
function strict(node, partial) {
  const { nullable, required, properties, items, allOf, oneOf, anyOf, type, format, enum: values } = target(node);
  const each = (inner) => strict(inner, partial);
  let result = { type, format, enum: values, items: items && each(items), anyOf: (oneOf ?? anyOf)?.map(each) };
  if (allOf) {
    const merged = Object.assign({}, ...allOf.map((part) => target(part).properties));
    result = each({ type: "object", properties: merged });
  } else if (properties) {
    result.properties = Object.fromEntries(Object.entries(properties).map(([name, inner]) => [name, each(inner)]));
    Object.assign(result, { additionalProperties: false, required: partial ? undefined : required });
  }
  return nullable ? { anyOf: [{ type: "null" }, result] } : result;
}

const validators = new Map();

function conforms(value, node, partial) {
  if (!validators.has(node)) validators.set(node, ajv.compile(strict(node, partial)));
  const validate = validators.get(node);
  assert(validate(value), JSON.stringify(validate.errors?.at(-1)) + JSON.stringify(validate.errors?.[0]));
}

const routes = Object.keys(description.paths).map((path) => [path, new RegExp(`^${path.replace(/\{\w+\}/g, "[^/]+")}$`)]);

function checkRest({ method, path, request, status, reply, is_trouble }) {
  const url = new URL(path.replace("/api/v3", "").replace("/repositories/7", "/repos/acme/app"), "http://localhost");
  const [route] = routes.find(([, pattern]) => pattern.test(url.pathname)) ?? [];
  const operation = description.paths[route]?.[method.toLowerCase()];
  assert(operation, "there is no such endpoint");
  for (const [name, value] of url.searchParams) {
    const parameter = operation.parameters.map(target).find((it) => it.in === "query" && it.name === name);
    assert(parameter, `there is no parameter ${name}`);
    conforms(parameter.schema.type === "integer" ? Number(value) : value, parameter.schema, false);
  }
  if (request !== null) conforms(request, operation.requestBody.content["application/json"].schema, false);
  // Any endpoint can meet a limit or an outage, or find nothing changed; the description lists these for few.
  if (is_trouble || status === 304) return [];
  assert(operation.responses[status], `it does not answer ${status}`);
  conforms(reply, target(operation.responses[status]).content["application/json"].schema, true);
  return [`${method} ${route}`];
}

/** Runs weir's query over the stand-in's reply, which must come out as it went in. */
function checkGraphql({ request, reply, is_trouble }) {
  const document = graphql.parse(request.query);
  assert.deepEqual(graphql.validate(schema, document), []);
  if (is_trouble) return [];
  const result = graphql.executeSync({
    schema,
    document,
    variableValues: request.variables,
    rootValue: reply.data,
    fieldResolver: (source, _arguments, _context, info) => source[info.path.key],
    typeResolver: (value) => value.type ?? (value.label ? "LabeledEvent" : "RenamedTitleEvent"),
  });
  assert.deepEqual(JSON.parse(JSON.stringify(result)), reply);
  return ["POST /graphql"];
}

const lines = readFileSync(exchanges, "utf8").trim().split("\n");
const endpoints = new Set();
for (const exchange of lines.map((line) => JSON.parse(line))) {
  try {
    (exchange.path === "/api/graphql" ? checkGraphql : checkRest)(exchange).forEach((it) => endpoints.add(it));
  } catch (error) {
    console.error(`${exchange.method} ${exchange.path} (${exchange.status}): ${error.message}`);
    process.exit(1);
  }
}
console.log([...endpoints].sort().join("\n"));
console.log(`${lines.length} exchanges with ${endpoints.size} endpoints agree with GitHub's descriptions`);
