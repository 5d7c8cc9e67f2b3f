import { setQuery } from "../router";
import { Select } from "./controls";

interface Props {
  value: string | undefined;
  options: string[] | undefined;
}

/** Shown only where runs name an environment. The choice is kept in the address. */
export function EnvironmentSelect({ value, options = [] }: Props) {
  if (!value && options.length === 0) return null;
  return (
    <Select
      label="Environment"
      none="All environments"
      value={value}
      options={options}
      onChange={(environment) => setQuery({ environment })}
    />
  );
}
