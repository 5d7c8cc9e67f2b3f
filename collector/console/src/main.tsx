import "./styles/index.css";
import { render } from "preact";
import { followEvents } from "./api/events";
import { followLinks } from "./router";
import { App } from "./shell/app";

followLinks();
followEvents();
render(<App />, document.body);
