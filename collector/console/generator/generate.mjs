// Reads the OpenAPI document from standard input, and prints the types of its schemas.

import { json } from "node:stream/consumers";
import generate, { astToString } from "openapi-typescript";

const document = await json(process.stdin);
const types = await generate(
  { ...document, paths: {} },
  {
    rootTypes: true,
    rootTypesNoSchemaPrefix: true,
    rootTypesKeepCasing: true,
    defaultNonNullable: false,
    emptyObjectsUnknown: true,
  },
);
process.stdout.write(
  `// Generated from /api/v1/openapi.json by \`scripts/suites/console types\`. Do not edit.\n\n${astToString(types)}`,
);
