;;; random-edits.el --- seeded edits of a text with properties, markers and change hooks  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)
(setq seed 11)

(defun anywhere ()
  (1+ (below (point-max))))

(defun some-properties ()
  (let (plist)
    (dotimes (_ (below 3) plist)
      (let ((key (pick '(a b display category front-sticky rear-nonsticky))))
        (unless (plist-member plist key)
          (push (pcase key
                  ((or 'front-sticky 'rear-nonsticky) (pick '(t nil (a) (a b))))
                  ('category 'kind)
                  (_ (pick '(1 2 nil))))
                plist)
          (push key plist))))))

(defun some-text ()
  (apply #'propertize (pick '("a" "Ab " "é" "ß" "ﬁx" "İ\n" "BA")) (some-properties)))

(put 'kind 'a 7)
(put 'kind 'rear-nonsticky '(b))

(defvar accents (make-char-table 'translation-table))
(aset accents ?a ?é)
(aset accents ?b ?c)

(defun edit ()
  (goto-char (anywhere))
  (pcase (below 14)
    (0 (insert (some-text)))
    (1 (insert-and-inherit (some-text)))
    (2 (insert-before-markers-and-inherit "z"))
    (3 (delete-region (anywhere) (anywhere)))
    (4 (add-text-properties (anywhere) (anywhere) (some-properties)))
    (5 (remove-text-properties (anywhere) (anywhere) (some-properties)))
    (6 (upcase-region (anywhere) (anywhere)))
    (7 (capitalize-region (anywhere) (anywhere)))
    (8 (downcase-word (- (below 5) 2)))
    (9 (translate-region (anywhere) (anywhere) accents))
    (10 (subst-char-in-region (anywhere) (anywhere) ?a ?x (zerop (below 2))))
    (11 (when (re-search-forward (pick '("\\w+" "")) nil t) (replace-match (pick (list "" (some-text))))))
    (12 (text-properties-at (point)))
    (13 (get-pos-property (point) 'a))))

(defun state (marker changes)
  (list (substring-no-properties (buffer-string)) (point) (marker-position marker) (buffer-modified-p) changes
        (mapcar (lambda (at) (text-properties-at 0 (buffer-substring at (1+ at)))) (number-sequence 1 (buffer-size)))))

(dotimes (batch 10)
  (let (seen)
    (dotimes (_ 200)
      (with-temp-buffer
        (insert "ab" (some-text) "Ca" (some-text))
        (set-buffer-modified-p nil)
        (let ((marker (copy-marker (anywhere) (zerop (below 2))))
              changes)
          (add-hook 'before-change-functions (lambda (&rest range) (push range changes)) nil t)
          (add-hook 'after-change-functions (lambda (&rest range) (push range changes)) nil t)
          (dotimes (_ 3)
            (push (prin1-to-string (list (edit) (state marker changes))) seen)))))
    (princ (format "%d %s\n" batch (md5 (apply #'concat seen) nil nil 'utf-8)))))
