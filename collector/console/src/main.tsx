import "./styles/index.css";
import { render } from "preact";
import { followEvents } from "./api/events";
import { followMe } from "./api/me";
import { keepLinksInProject } from "./project";
import { followLinks } from "./router";
import { App } from "./shell/app";

keepLinksInProject();
followLinks();
followMe();
followEvents();
render(<App />, document.body);
