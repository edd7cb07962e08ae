;;; -*- lexical-binding: t -*-
;; Trees from libxml2, of texts on which its versions agree.
(defmacro try (&rest forms)
  `(progn ,@(mapcar (lambda (form) `(progn (prin1 (condition-case e ,form (error e))) (terpri))) forms)))
(defun xml (text &rest args) (with-temp-buffer (insert text) (apply #'libxml-parse-xml-region nil nil args)))
(defun html (text &rest args) (with-temp-buffer (insert text) (apply #'libxml-parse-html-region nil nil args)))

(try (libxml-available-p)
     (xml "<a x='' y='é&amp;'>é<![CDATA[<]]><?p i?><!--c--></a>")
     (xml "<!--1--><?p i?><a/><?p i?>") (xml "<?p i?><a/>") (xml "<a/><?p i?>") (xml "<!--1--><a><!--2--></a>" nil t)
     (xml "<!DOCTYPE a [<!ENTITY e 'v'>]><a x='1&e;2' y='&e;'>1&e;2</a>")
     (xml "<n:a xmlns:n='urn:n' n:x='1'><m:b/></n:a>")
     (append (symbol-name (car (xml "<é/>"))) nil)
     (mapcar #'multibyte-string-p (list (nth 2 (xml "<a>x</a>")) (nth 2 (xml "<a>é</a>"))))
     (xml "") (xml "<a>") (xml "<a/>" 'url) (xml "<a>\377</a>")
     (html "<!--1--><p class=x>one<p>two") (html "<!--1--><p>one" "http://localhost/" t) (html ""))

(with-temp-buffer
  (insert "<a>12</a>")
  (goto-char 5)
  (insert "é")
  (try (libxml-parse-xml-region) (libxml-parse-xml-region 1 99) (point)))

;; Neither an external entity nor an external DTD is read.
(let ((entity (make-temp-file "entity" nil nil "secret"))
      (dtd (make-temp-file "dtd" nil nil "<!ENTITY e 'secret'><!ATTLIST a x CDATA 'secret'>")))
  (try (xml (format "<!DOCTYPE a [<!ENTITY e SYSTEM 'file://%s'>]><a>&e;</a>" entity))
       (xml (format "<!DOCTYPE a SYSTEM 'file://%s'><a/>" dtd))
       (xml (format "<!DOCTYPE a [<!ENTITY %% p SYSTEM 'file://%s'>%%p;]><a/>" dtd)))
  (mapc #'delete-file (list entity dtd)))
